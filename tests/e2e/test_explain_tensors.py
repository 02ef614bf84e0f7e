"""The bytes of tensors, graphs and arrays against their libraries' own figures, and their leaks."""
import json
import os
import struct

import pytest
from explaining import (CURRENT, DEBIAN, EVERY_TORCH, WORKLOADS, assert_kept_at,
                        assert_nothing_found, explain, start_ready, summary)
from support import MIB, PYTHON, needs_root

pytestmark = needs_root


def pages_in_memory(pid, start, size):
    page = os.sysconf("SC_PAGE_SIZE")
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        entries = os.pread(pagemap.fileno(), size // page * 8, start // page * 8)
    return sum(entry >> 63 for entry, in struct.iter_unpack("Q", entries))


@pytest.mark.parametrize("group", ["tensors", "graphs", "arrays"])
@pytest.mark.parametrize("python", EVERY_TORCH)
def test_bytes_equal_the_jobs_own_figures(spawn, python, group):
    job = start_ready(spawn, python, WORKLOADS / "tensor_zoo.py", group)
    expected = json.loads(job.stdout.readline())
    answer = explain(job, seconds=4)
    found = {holder["name"]: holder for holder in answer["largest"]}
    assert set(expected) <= set(found), summary(answer)
    assert_nothing_found(answer)
    for name, figures in expected.items():
        # Reading a value would have mapped its page.
        for data in figures.pop("untouched", []):
            assert pages_in_memory(job.pid, data + 4 * MIB, 56 * MIB) == 0
        holder = found[name]
        holder["data"] = {each["device"]: each["data_bytes"] for each in holder["memory"]}
        assert {key: holder[key] for key in figures} == figures, holder
        assert holder["bytes"] == sum(each["bytes"] for each in holder["memory"])
        assert holder["unsized_type"] is None
    assert ("no_grad" in answer["next"]) == (group == "graphs")


# For each leak of tensor_leaks.py, its holder and what that is holding.
LEAKS = {
    "state": ("net.layers[1].hidden", "graph"),
    "average": ("meter.average", "graph"),
    "in_place": ("meter.sums", "graph"),
    "losses": ("losses", "graph"),
    "append": ("meter.scores", "value"),
    "text": ("logs['text']", "value"),
    "raw": ("logs['raw']", "value"),
    "pairs": ("pair[0]", "value"),
    "deep": ("chain", "items"),
    "cycle": ("batches", "items"),
    "queue": ("backlog.queue", "items"),
    "thread": ("results", "items"),
    "garbage": ("error", "cycles"),
    "device": ("on_gpu", "items"),
}
GROUPS = [["state", "append", "deep", "queue"], ["average", "text", "cycle", "garbage"],
          ["in_place", "pairs", "thread"], ["losses", "raw", "device"]]


@pytest.mark.parametrize("leaks", GROUPS, ids="-".join)
@pytest.mark.parametrize("python", [DEBIAN, CURRENT])
def test_each_way_to_hold_a_tensor(spawn, python, leaks):
    job = start_ready(spawn, python, WORKLOADS / "tensor_leaks.py", *leaks, "vary")
    answer = explain(job, seconds=15)
    found = {holder["name"]: holder for holder in answer["holders"]}
    assert {name: holder["holding"] for name, holder in found.items()} == dict(
        LEAKS[leak] for leak in leaks), summary(answer)
    rates = [holder["bytes_per_second"] for holder in answer["holders"]]
    assert rates == sorted(rates, reverse=True)
    for leak in leaks:
        holder = found[LEAKS[leak][0]]
        assert_kept_at(holder, "tensor_leaks.py", leak)
        assert (holder["graph_nodes"] is not None) == (holder["holding"] == "graph")
        assert max(holder["memory"], key=lambda each: each["bytes_per_second"])["device"] == (
            "cuda:1" if leak == "device" else "cpu")


def test_a_tensor_that_cannot_be_read_has_no_size(spawn):
    answer = explain(start_ready(spawn, PYTHON, WORKLOADS / "tensor_leaks.py", "sparse"))
    holder, = answer["holders"]
    assert [holder[key] for key in ("name", "bytes", "bytes_per_second", "memory")] == [
        "sparse", None, None, []]


def test_sums_that_share_one_graph_count_it_once(spawn):
    answer = explain(start_ready(spawn, PYTHON, WORKLOADS / "tensor_leaks.py", "running"))
    holder, = answer["holders"]
    assert (holder["name"], holder["holding"]) == ("sums[*]", "graph")
    assert holder["bytes_per_second"] < 1.5 * answer["growth_bytes_per_second"]


@pytest.mark.long
def test_a_value_in_a_job_that_never_pauses(spawn):
    answer = explain(start_ready(spawn, PYTHON, WORKLOADS / "tensor_leaks.py", "flat_out"),
                     seconds=20)
    assert [holder["name"] for holder in answer["holders"]] == ["seen"], summary(answer)
    assert_kept_at(answer["holders"][0], "tensor_leaks.py", "flat_out")
