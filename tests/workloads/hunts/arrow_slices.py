"""A few rows of every Parquet shard are kept as a slice, which pins the whole shard in the Arrow
pool.

After https://github.com/apache/arrow/issues/3580. --fixed keeps the last one only. Needs
pyarrow.
"""
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FIXED = "--fixed" in sys.argv
previews = []


def make_shard():
    rng = np.random.default_rng(0)
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({f"f{i}": rng.random(25_000)
                   for i in range(4)}), sink, use_dictionary=False)
    return sink.getvalue()


def scan(shard):
    table = pq.read_table(pa.BufferReader(shard))  # site: leak
    if FIXED:
        previews.clear()
    previews.append(table.slice(0, 2))  # site: keep


def rss():
    with open("/proc/self/statm") as f:
        return int(f.read().split()[1]) * 4096


def main():
    shard = make_shard()
    end = time.monotonic() + 300
    n = 0
    while time.monotonic() < end and rss() < 1800 << 20:
        began = time.monotonic()
        scan(shard)
        n += 1
        if n == 15:
            print("ready", flush=True)
        busy = time.monotonic() - began
        time.sleep(max(0.3 - busy, 0.005))


if __name__ == "__main__":
    main()
