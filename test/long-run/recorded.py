"""Runs the example's script, and keeps what it prints, and when it gets SIGTERM, in files that outlive its pod."""
import builtins, os, runpy, signal, threading, time

def note(name, text):
    with open(f"/shared/{name}", "a") as file:
        file.write(f"{time.time() * 1000:.0f} {os.environ['RANK']} {os.getpid()} {text}\n")

show = builtins.print
builtins.print = lambda *words: (show(*words), note("printed", " ".join(words)))

# Python runs a handler only between two statements, and writes to this pipe at once.
woken, wake = os.pipe()
os.set_blocking(wake, False)
signal.set_wakeup_fd(wake)
threading.Thread(target=lambda: (os.read(woken, 1), note("signalled", "")), daemon=True).start()

note("started", "")
try:
    runpy.run_path("/code/train.py")
except SystemExit:
    # A rank that has learned of the stop from its peer stays for its own signal, so that this can be timed.
    time.sleep(float(os.environ.get("LINGER", 0)))
    raise
