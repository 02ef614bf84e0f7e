"""A few rows of every Parquet shard are kept as a slice, which pins the whole shard in the Arrow
pool.

After https://github.com/apache/arrow/issues/3580. --fixed keeps the last one only. Needs
pyarrow.
"""
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pacing import run_paced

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


data = make_shard()
run_paced(lambda n: scan(data), 0.3)
