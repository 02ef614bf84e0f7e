"""`explain` on leaks as users write them, and on their mended twins, in tests/workloads/hunts."""
import dataclasses
import json
import os
import subprocess

import pytest
from explaining import (CURRENT, WORKLOADS, assert_first_site, assert_kept_at,
                        assert_nothing_found, explain, start_ready, summary)
from support import MEMCREEP, MIB, PYTHON, needs_root

pytestmark = [needs_root, pytest.mark.frameworks]

CURRENT_PYTHON, = CURRENT.values


@dataclasses.dataclass
class Hunt:
    holder: dict = None  # Some keys of the first holder
    hint: str = None  # Words of the only hint
    current_only: bool = False  # Debian lacks a package that it needs


HUNTS = {
    "many_workers": Hunt({"name": "previews", "item_type": "Tensor"}),
    "cat_accumulate": Hunt({"name": "all_logits", "function": "predict"}, "gets larger"),
    "total_plus_loss": Hunt({"name": "total", "function": "validate"}, "no_grad"),
    "ddp_one_rank": Hunt({"name": "hard", "role": "rank 1", "graph_nodes": None}, ".clone()"),
    "kept_errors": Hunt({"name": "skipped", "holding": "frames"}, "traceback"),
    "gc_cycles": Hunt({"name": "self.on_done", "class": "Step"}, "collector is off"),
    "slow_steps": Hunt({"name": "history", "function": "train"}),
    "replay_buffer": Hunt({"name": "agent.replay", "max_items": 10000}),
    "deep_record": Hunt({"name": "records"}),
    "small_objects": Hunt({"name": "rows"}),
    "hf_eval": Hunt({"name": "all_preds.arrays", "holding": "value"}, "gets larger", True),
    "hf_eval --lists": Hunt({"name": "all_preds.arrays", "holding": "items"}, None, True),
    "lightning_outputs": Hunt({"name": "self.step_outputs", "class": "Classifier"}, None, True),
    "jupyter_out": Hunt({"name": "Out", "item_type": "numpy.ndarray"}, None, True),
    "compile_in_loop": Hunt(None, "Compile once", True),
    "jax_shapes": Hunt(None, "Compile once", True),
    "arrow_slices": Hunt({"name": "previews", "bytes": None}, None, True),
}
CASES = [pytest.param(python, name, id=f"{name}-{label}") for name, hunt in HUNTS.items()
         for label, python in (("debian", PYTHON), ("current", CURRENT_PYTHON))
         if label == "current" or not hunt.current_only]


def explain_hunt(spawn, tmp_path, python, name, *more):
    script, *words = name.split()
    environment = {**os.environ, "HOME": str(tmp_path), "HF_HUB_OFFLINE": "1",
                   "PATH": f"{os.path.dirname(python)}:{os.environ['PATH']}"}
    job = start_ready(spawn, python, WORKLOADS / f"hunts/{script}.py", *words, *more,
                      env=environment, cwd=tmp_path)
    return f"hunts/{script}.py", explain(job, seconds=30)


def check_lines(answer, file, name):
    site = answer["sites"][0]
    if name == "jupyter_out":
        holder, = answer["holders"]
        assert holder["kept_at"].get("cell", 0) > 1, holder
        assert holder["kept_at"]["source"] == "embed(400)"
        assert (site["cell"], site["line"]) == (1, 3) and site["source"].startswith("return np.")
        return
    if name == "arrow_slices":
        assert site["worker_thread"] and "<" not in (site["function"] or "")
    else:
        assert_first_site(answer, file, "leak")
    if HUNTS[name].holder:
        assert_kept_at(answer["holders"][0], file, "keep")


@pytest.mark.parametrize("python, name", CASES)
def test_a_hunt(spawn, tmp_path, python, name):
    hunt = HUNTS[name]
    file, answer = explain_hunt(spawn, tmp_path, python, name)
    assert answer["sites"] and (answer["holders"] or not hunt.holder), summary(answer)
    for key, value in (hunt.holder or {}).items():
        assert answer["holders"][0][key] == value, summary(answer)
    check_lines(answer, file, name)
    assert [hunt.hint in text for text in answer["hints"] if hunt.hint] == [True] * len(
        answer["hints"]) == [True] * bool(hunt.hint), summary(answer)
    if name == "slow_steps":
        assert "--duration 3m" in answer["next"] or "--duration 4m" in answer["next"]
    if name.startswith("hf_eval"):
        assert "/transformers/" in answer["holders"][0]["kept_at"]["library"]["file"]


@pytest.mark.parametrize("python, name", CASES)
def test_its_mended_twin(spawn, tmp_path, python, name):
    assert_nothing_found(explain_hunt(spawn, tmp_path, python, name, "--fixed")[1])


def test_workers_that_leak_alike_are_one_finding(spawn):
    answer = explain(start_ready(spawn, PYTHON, WORKLOADS / "many_ranks.py", 1, 3, "--workers"),
                     seconds=20)
    holder, = answer["holders"]
    assert holder["name"].endswith(".seen") and holder["role"] == "DataLoader workers"
    assert len({holder["pid"], *holder["other_pids"]}) == 3
    assert_kept_at(holder, "many_ranks.py", "worker")


@pytest.mark.alone
def test_eight_ranks_with_eight_workers_each(spawn):
    job = start_ready(spawn, CURRENT_PYTHON, WORKLOADS / "many_ranks.py", 8, 8)
    explaining = spawn(MEMCREEP, "explain", "--json", job.pid, stdout=subprocess.PIPE)
    answer = json.loads(explaining.stdout.read())
    # Its usage includes the helper's, which it has waited for.
    assert os.wait4(explaining.pid, 0)[2].ru_maxrss * 1024 < 500 * MIB
    assert answer["processes"] >= 73 and answer["holders"][0]["name"] == "previews", summary(answer)
    assert_first_site(answer, "many_ranks.py", "rank")
