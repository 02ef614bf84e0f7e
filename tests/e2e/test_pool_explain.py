"""`explain` on PyTorch's real GPU allocator."""
import pytest
from explaining import assert_first_site, assert_kept_at, assert_nothing_found, explain, summary
from pools import GPU_0, PoolJob, current_torch, every_torch
from support import MIB, memcreep, needs_root

pytestmark = [pytest.mark.pool, needs_root]


def fastest_device(holder):
    return max(holder["memory"], key=lambda memory: memory["bytes_per_second"])


@every_torch
@pytest.mark.parametrize("ways", [["reserve", "train", "log", "leak"], ["bounded", "leak"]],
                         ids=str)
def test_line_holder_and_device(spawn, python, ways):
    answer = explain(PoolJob(spawn, python, *ways), seconds=15)
    site = assert_first_site(answer, "gpu_pool.py", "allocate")
    assert (site["memory"], site["device"], site["evidence"]) == ("device", "cuda:0", "allocated")
    assert site["share"] > 0.6, summary(answer)
    holder = answer["holders"][0]
    assert (holder["name"], fastest_device(holder)["device"]) == ("outputs", "cuda:0")
    assert fastest_device(holder)["data_bytes"] == pytest.approx(
        holder["items"] * 2 * MIB, rel=0.02)
    assert_kept_at(holder, "gpu_pool.py", "keep")
    pool, = answer["pools"]
    assert (pool["device"], pool["uuid"], pool["fragmenting"]) == ("cuda:0", GPU_0, False)
    assert 0.4 < site["bytes_per_second"] / pool["allocated_bytes_per_second"] < 2


@current_torch
@pytest.mark.parametrize("way", ["train_deep", "epochs", "fork_rank"])
def test_line_in_a_job_that_is_busy_or_forks(spawn, python, way):
    answer = explain(PoolJob(spawn, python, way, "reserve", "leak"), seconds=30)
    assert assert_first_site(answer, "gpu_pool.py", "allocate")["device"] == "cuda:0"
    assert answer["holders"][0]["name"] == "outputs"
    assert [pool["allocated_bytes_per_second"] > MIB for pool in answer["pools"]] == [True]


@every_torch
def test_only_the_leaking_gpu_is_named(spawn, python):
    job = PoolJob(spawn, python, "train", "leak_on_second")
    text = memcreep("explain", "--duration", 12, job.pid).stdout
    assert "Tensors on cuda:1 grew by" in text and "in tensors on cuda:1" in text, text
    assert "`second_outputs`" in text and "cuda:0" not in text, text
    assert max(len(line) for line in text.splitlines() if "|" not in line) <= 80


@every_torch
@pytest.mark.parametrize("ways", [["reserve", "train", "log"], ["bounded", "warm_up_late"],
                                  ["train_deep"]], ids=str)
def test_healthy_twin(spawn, python, ways):
    answer = explain(PoolJob(spawn, python, *ways), seconds=15)
    assert_nothing_found(answer)
    pool, = answer["pools"]
    assert pool["device"] == "cuda:0" and (pool["allocated_bytes_per_second"] or 0) < MIB / 32


@current_torch
def test_fragmentation_has_a_hint_and_no_line(spawn, python):
    answer = explain(PoolJob(spawn, python, "vary", gpu_mib=65536), seconds=12)
    assert not answer["sites"] and not answer["holders"], summary(answer)
    assert ["expandable_segments" in hint for hint in answer["hints"]] == [True]


@current_torch
def test_another_backend_has_a_note(spawn, python):
    job = PoolJob(spawn, python, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    answer = explain(job, seconds=3)
    assert not answer["pools"] and any("cudaMallocAsync" in note for note in answer["notes"])
