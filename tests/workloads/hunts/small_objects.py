"""Only small objects stay, in pymalloc's arenas, and an innocent line makes many more that die at
once.
"""
import sys
import time

FIXED = "--fixed" in sys.argv
header = ",".join(f"field{i:03d}" for i in range(500))
row = ",".join(f"value{i:03d}" for i in range(50))
rows, end, step = {}, time.time() + 300, 0
while time.time() < end:
    for _ in range(60):
        step += 1
        width = len(header.split(","))
        rows[0 if FIXED else step] = row.split(",")  # site: leak keep
    if step == 1200:
        print("ready", flush=True)
    time.sleep(0.05)
