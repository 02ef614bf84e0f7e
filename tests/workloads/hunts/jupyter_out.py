"""A Jupyter kernel: each cell's value stays in IPython's output history (`Out`, `_N`). Starts the
kernel itself.
"""
import sys
import tempfile
import time

from jupyter_client import KernelManager

FIXED = "--fixed" in sys.argv
SETUP = """import numpy as np
def embed(n):
    return np.ones((n, 1024), np.float32)
"""
CELL = "embed(400);" if FIXED else "embed(400)"
km = KernelManager(transport="ipc", ip=tempfile.mkdtemp() + "/k")
km.start_kernel(extra_arguments=["--HistoryManager.enabled=False"])
try:
    kc = km.client()
    kc.start_channels()
    kc.wait_for_ready(120)
    kc.execute_interactive(SETUP)
    print("ready", flush=True)
    end = time.time() + 300
    while time.time() < end:
        kc.execute_interactive(CELL, output_hook=lambda m: None)
        time.sleep(0.4)
finally:
    km.shutdown_kernel(now=True)
