"""The loop that several hunts share."""
import itertools
import resource
import time


def run_paced(step, seconds):
    """Calls step(n) once every so many seconds, for five minutes or up to 1.8 GB."""
    end = time.monotonic() + 300
    for n in itertools.count():
        began = time.monotonic()
        if began > end or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > 1800 << 10:
            return
        step(n)
        if n == 15:
            print("ready", flush=True)
        time.sleep(max(began + seconds - time.monotonic(), 0.005))
