"""Data-parallel training, in which the rank VICTIM does as PLAY says once it has come to step 20."""
import datetime, os, signal, sys, time

PLAY, VICTIM, TIMEOUT = os.environ["PLAY"], int(os.environ["VICTIM"]), int(os.environ["TIMEOUT"])
QUIET = float(os.environ["QUIET"])
STEPS = int(os.environ["STEPS"])
rank = int(os.environ["RANK"])
if PLAY == "slow start":
    time.sleep(3 * QUIET)

import torch
import torch.distributed as dist


class Batches(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        if PLAY == "stuck loader" and rank == VICTIM and index == 19:
            time.sleep(3600)
        return torch.randn(32, 8)


def fall_ill():
    if PLAY == "exception":
        raise RuntimeError("the shard ends in mid-record")
    if PLAY == "SIGKILL":
        os.kill(os.getpid(), signal.SIGKILL)
    if PLAY == "out of memory":
        cache = []
        while True:
            cache.append(torch.ones(2**24))
    if PLAY == "sleep":
        time.sleep(3600)
    if PLAY == "SIGSTOP":
        os.kill(os.getpid(), signal.SIGSTOP)
    if PLAY == "skipped collective":
        dist.barrier()
    if PLAY == "long save":
        time.sleep(0.7 * QUIET)


dist.init_process_group("gloo")
# Only the collectives of the steps get the short timeout, since the ranks may start far apart.
group = dist.new_group(timeout=datetime.timedelta(seconds=TIMEOUT))
model = torch.nn.Linear(8, 1)
loader = torch.utils.data.DataLoader(Batches(), batch_size=None, num_workers=int(PLAY == "stuck loader"))
for step, batch in enumerate(loader, 1):
    if step == 20 and rank == VICTIM:
        fall_ill()
    model(batch).square().mean().backward()
    dist.all_reduce(model.weight.grad, group=group)
    time.sleep(0.2)
    if PLAY == "bar with no newline":
        print(f"\rstep {step}", end="", file=sys.stderr, flush=True)
    elif PLAY != "quiet rank 0" or rank == dist.get_world_size() - 1:
        print(f"step {step}", flush=True)
dist.destroy_process_group()
