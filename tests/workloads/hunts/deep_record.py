"""Each kept record has its buffer eight dicts down."""
import sys
import time

FIXED = "--fixed" in sys.argv
records, end = [], time.time() + 300
print("ready", flush=True)
while time.time() < end:
    record = bytearray(b"x" * 80_000)  # site: leak
    for _ in range(8):
        record = {"inner": record}
    if not FIXED:
        records.append(record)  # site: keep
    time.sleep(0.02)
