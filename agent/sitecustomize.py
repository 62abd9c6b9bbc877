"""Tells the agent where this process is, when it asks. The agent puts this file on PYTHONPATH.

A thread looks for the agent's request ten times a second. It uses no signal and holds no descriptor, since a program
may take over either, and it reads frames only under the interpreter's lock. So asking cannot harm the program.
"""
import _signal
import _thread
import atexit
import os
import sys

FOLDER = os.path.dirname(__file__)
MOST_FRAMES = 12


def pending_collective():
    """From PyTorch's flight recorder: the operation that is not finished, '' if none is, or None if it cannot say."""
    import json

    c10d = getattr(getattr(sys.modules.get("torch"), "_C", None), "_distributed_c10d", None)
    entries = []
    for name in ("_dump_fr_trace_json", "_dump_nccl_trace_json"):
        if hasattr(c10d, name):
            entries += json.loads(getattr(c10d, name)()).get("entries", [])
    if not entries:
        return None
    pending = [entry for entry in entries if not entry.get("retired")]
    return pending[0]["profiling_name"].split(":")[-1].split(" ")[0] if pending else ""


def answer(main):
    import json
    import sysconfig

    libraries = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib"))
    frames, own, frame = [], [], sys._current_frames().get(main)
    while frame:
        path = frame.f_code.co_filename
        frames.append("%s:%s in %s" % (path[-200:], frame.f_lineno, frame.f_code.co_name[:60]))
        if not path.startswith(libraries + ("<frozen",)) and "-packages/" not in path:
            own.append(frames[-1])
        frame = frame.f_back
    try:
        pending = pending_collective()
    except Exception:
        pending = None
    stack = {"frames": frames[:MOST_FRAMES], "line": (own or frames or [None])[0], "pending": pending}
    path = os.path.join(FOLDER, "%d.json" % os.getpid())
    with open(path + ".new", "w") as file:
        json.dump({key: value for key, value in stack.items() if value is not None}, file)
    os.replace(path + ".new", path)


def serve(main, stop, stopped):
    try:
        while not stop.acquire(timeout=0.1):
            if os.access(os.path.join(FOLDER, "%d.asked" % os.getpid()), os.F_OK):
                os.unlink(os.path.join(FOLDER, "%d.asked" % os.getpid()))
                answer(main)
    except Exception:
        pass
    finally:
        stopped.release()


def start():
    pid, stop, stopped = os.getpid(), _thread.allocate_lock(), _thread.allocate_lock()
    stop.acquire()
    stopped.acquire()
    marker = os.path.join(FOLDER, "%d.listens" % pid)
    open(marker, "w").close()
    # The thread blocks every signal. Otherwise it would take one that the program has blocked, and die of it.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, range(1, 32))
    try:
        _signal.pthread_sigmask(_signal.SIG_BLOCK, range(_signal.SIGRTMIN, _signal.SIGRTMAX + 1))
        _thread.start_new_thread(serve, (_thread.get_ident(), stop, stopped))
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def end():
        # A thread that outlives the interpreter can abort the process. A forked child has no such thread.
        if os.getpid() == pid:
            stop.release()
            stopped.acquire(timeout=1)
            if os.access(marker, os.F_OK):
                os.unlink(marker)

    atexit.register(end)


def load_the_images_own():
    ours = sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    try:
        import sitecustomize
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        # The import of this file looks its module up again, and the thread needs it kept alive.
        sys.modules.setdefault(__name__, ours)
        sys.modules["_jobset_agent"] = ours


try:
    start()
except Exception:
    pass
load_the_images_own()
