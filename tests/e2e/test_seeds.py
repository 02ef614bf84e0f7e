"""The five bug reports of docs/bug-reports.md, and other frameworks' tensors: `make test-seeds`."""
import os
import pathlib

import pytest
from explaining import (WORKLOADS, assert_first_site, assert_kept_at, assert_nothing_found, explain,
                        marked_line, places, start_ready, summary)
from monitoring import Watch, has_held, verdicts
from support import BUILD, MIB, needs_root

pytestmark = [needs_root, pytest.mark.seeds]

FOLDERS = {pathlib.Path(folder).name.removeprefix("seed-"): pathlib.Path(folder)
           for folder in os.environ.get("MEMCREEP_SEEDS", "").split()}


def on(*cases):
    """Makes a test of each case whose first word is a seed that make was asked for."""
    chosen = [case for case in cases if case.split()[0] in FOLDERS]

    def decorate(test):
        test.__test__ = bool(chosen)
        return pytest.mark.parametrize("seed", chosen)(test)
    return decorate


def start(spawn, seed, file, *words, settings=()):
    folder = FOLDERS[seed]
    libraries = folder.glob("lib/python3.*/site-packages/nvidia/*/lib")
    environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(map(str, libraries))}
    environment.update(setting.split("=") for setting in settings)
    if seed.startswith("paddle-2"):
        environment["LD_PRELOAD"] = str(BUILD / "tests/fakes/libdl_sym.so")
    return start_ready(spawn, folder / "bin/python3", WORKLOADS / file, *words, env=environment)


def explain_once_it_is(spawn, job, state, cause="anonymous"):
    """Holds `watch`, at its defaults, to that verdict on the host. Then explains the job."""
    watch = Watch(spawn, job.pid)
    watch.until(lambda _: has_held(watch, state), seconds=240)
    assert (state == "growing") == ("growing" in verdicts(watch))
    assert state != "growing" or watch.samples[-1]["cause"] == cause
    return explain(job, seconds=30)


def assert_healthy(spawn, seed, file, *words):
    assert_nothing_found(explain_once_it_is(spawn, start(spawn, seed, file, *words), "steady"))


def assert_native(site, library, namespace=""):
    frames = site["native"]["stack"]
    assert library in frames[0]["module"], frames
    assert not namespace or any(namespace in (frame["function"] or "") for frame in frames), frames


def assert_compiles_at(answer, file):
    place = f"from {pathlib.Path(file).name}:{marked_line(file, 'leak')} "
    hints = answer["hints"]
    assert any("Compile once" in hint and place in hint for hint in hints), summary(answer)


@on("mindspore-1.10")
def test_a_step_function_that_is_built_in_every_step(spawn, seed):
    file = "hunts/mindspore_rebuilt.py"
    answer = explain_once_it_is(spawn, start(spawn, seed, file), "growing")
    assert_native(assert_first_site(answer, file, "leak"), "/mindspore/")
    assert_compiles_at(answer, file)


@on("mindspore-1.10")
def test_a_step_function_that_is_built_once_levels_off(spawn, seed):
    assert_healthy(spawn, seed, "hunts/mindspore_rebuilt.py", "--fixed")


@on("spikingjelly")
def test_an_evaluation_that_keeps_its_graph(spawn, seed):
    answer = explain_once_it_is(spawn, start(spawn, seed, "hunts/spiking_eval.py"), "steady")
    spikes, = (holder for holder in answer["largest"] if holder["name"] == "spikes")
    # The last layer saves its input at each of the 16 time steps.
    assert spikes["graph_bytes"] == pytest.approx(16 * 64 * 16 * 14 * 14 * 4, rel=0.05)
    assert spikes["holding"] == "graph" and "torch.no_grad()" in answer["next"]


@on("spikingjelly")
def test_an_evaluation_under_no_grad(spawn, seed):
    job = start(spawn, seed, "hunts/spiking_eval.py", "--fixed")
    answer = explain_once_it_is(spawn, job, "steady")
    assert_nothing_found(answer)
    assert not any(holder["graph_bytes"] for holder in answer["largest"]), summary(answer)
    assert "no_grad" not in answer["next"]


@on("paddle-2.1.0")
def test_a_loader_that_keeps_each_epochs_reader(spawn, seed):
    file = "hunts/paddle_fit.py"
    answer = explain_once_it_is(spawn, start(spawn, seed, file), "growing", "threads")
    assert_native(assert_first_site(answer, file, "leak"), "/paddle/", "paddle::")
    holder = answer["holders"][0]
    assert holder["name"].endswith("CleanupFuncRegistrar._registered_func_set"), summary(answer)
    assert_kept_at(holder, file, "leak")
    assert "/paddle/" in holder["kept_at"]["library"]["file"]
    assert any("threads a minute" in hint for hint in answer["hints"])


@on("paddle-2.0.2")
def test_the_same_loader_in_the_release_before(spawn, seed):
    assert_healthy(spawn, seed, "hunts/paddle_fit.py")


@on("oneflow-0.9")
def test_views_whose_metadata_is_cached(spawn, seed):
    file = "hunts/oneflow_views.py"
    answer = explain_once_it_is(spawn, start(spawn, seed, file), "growing")
    assert_native(assert_first_site(answer, file, "leak"), "/oneflow", "oneflow::one::")
    assert (answer["holders"], answer["holder_search"]) == ([], "complete"), summary(answer)


@on("oneflow-0.9")
def test_views_of_one_shape(spawn, seed):
    assert_healthy(spawn, seed, "hunts/oneflow_views.py", "--fixed")


@on("torch-1.2")
def test_a_script_module_that_is_constructed_in_every_step(spawn, seed):
    file = "hunts/torchscript_in_loop.py"
    answer = explain_once_it_is(spawn, start(spawn, seed, file), "growing")
    assert ("torchscript_in_loop.py", marked_line(file, "leak")) in places(answer)[:3]
    assert_native(answer["sites"][0], "libtorch", "torch::jit::")
    assert_compiles_at(answer, file)
    assert not any("GPU" in note for note in answer["notes"])


@on("torch-1.2")
def test_a_script_module_that_is_constructed_once(spawn, seed):
    assert_healthy(spawn, seed, "hunts/torchscript_in_loop.py", "--fixed")


TENSORS = "hunts/framework_tensors.py"
# TensorFlow turns oneDNN on by the CPU's model, and then keeps large tensors in a pool of its own.
SIZED = ("mindspore-1.10 mindspore", "paddle-2.1.0 paddle", "paddle-3.0 paddle",
         "oneflow-0.9 oneflow", "tensorflow-jax tensorflow TF_ENABLE_ONEDNN_OPTS=0",
         "tensorflow-jax tensorflow TF_ENABLE_ONEDNN_OPTS=1", "tensorflow-jax jax.numpy",
         "torch-1.2 torch")


def explain_tensors(spawn, seed, *words):
    name, module, *settings = seed.split()
    return explain(start(spawn, name, TENSORS, module, *words, settings=settings), seconds=15)


def data_bytes(holder):
    memory, = holder["memory"]
    assert memory["device"] == "cpu"
    return memory["data_bytes"]


@on(*SIZED)
def test_a_list_of_tensors_has_its_bytes(spawn, seed):
    holder, = explain_tensors(spawn, seed)["holders"]
    assert holder["name"] == "outputs"
    assert_kept_at(holder, TENSORS, "keep")
    # The very newest may not have been computed yet.
    assert data_bytes(holder) == pytest.approx(holder["items"] * 4 * 25013, rel=0.1)


@on(*SIZED)
def test_tensors_that_stay_are_measured_and_not_blamed(spawn, seed):
    answer = explain_tensors(spawn, seed, "--fixed")
    # MindSpore 1.10 itself keeps a record of each operation outside a network.
    if not seed.startswith("mindspore-1.10"):
        assert_nothing_found(answer)
    assert answer["holders"] == [], summary(answer)
    # OneFlow rounds each up to 512 bytes.
    assert {holder["name"]: data_bytes(holder) for holder in answer["largest"]} == pytest.approx({
        "floats": 4 * sum(1001 + 997 * (i % 20) for i in range(300)), "integers": 4 * 30 * 30011,
        "one_large": 4 * 3000017, "repeated": 4 * 500009}, rel=0.01)


@on("mindspore-2.7 mindspore")
def test_tensors_of_unknown_size_in_a_frameworks_own_pool(spawn, seed):
    answer = explain_tensors(spawn, seed)
    holder, = answer["holders"]
    assert (holder["name"], holder["bytes"]) == ("outputs", None)
    assert_kept_at(holder, TENSORS, "keep")
    assert answer["growth_bytes_per_second"] > MIB / 4
    assert_nothing_found(explain_tensors(spawn, seed, "--fixed"))
