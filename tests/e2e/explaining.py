"""What the tests of `explain` share."""
import json
import os
import pathlib
import subprocess

import pytest
from support import PYTHON, ROOT, memcreep_json

WORKLOADS = ROOT / "tests/workloads"
LIBRARIES = pathlib.Path("/usr/lib") / subprocess.getoutput("cc -print-multiarch")


def torch_in(folder, name):
    """A parameter that is the Python of a folder which `make test-frameworks` installs."""
    return pytest.param(f"{folder}/bin/python3", id=name, marks=pytest.mark.frameworks)


DEBIAN = pytest.param(PYTHON, id="debian")
CURRENT = torch_in(os.environ.get("MEMCREEP_CURRENT_TORCH", "run make test-frameworks"), "current")
EVERY_TORCH = [DEBIAN, *(torch_in(folder, os.path.basename(folder))
                         for folder in os.environ.get("MEMCREEP_OLDER_TORCHES", "").split()),
               CURRENT]


def start_ready(spawn, *argv, **options):
    """Starts a workload, and waits for it to say that it is ready."""
    process = spawn(*argv, stdout=subprocess.PIPE, **options)
    assert process.stdout.readline().startswith("ready")
    return process


def explain(process, *args, seconds=9, **options):
    """By default for long enough that a stall of two seconds on either side loses nothing."""
    return memcreep_json("explain", "--duration", seconds, *args, process.pid, **options)


def marked_lines(file, name):
    """The numbers of the lines in a workload whose comment has `site: NAME`."""
    lines = (WORKLOADS / file).read_text().splitlines()
    return [number for number, line in enumerate(lines, 1)
            if name in line.partition("site:")[2].split()]


def marked_line(file, name):
    number, = marked_lines(file, name)
    return number


def places(answer):
    return [(pathlib.Path(site["file"] or "").name, site["line"]) for site in answer["sites"]]


def assert_first_site(answer, file, name):
    assert places(answer)[:1] in [
        [(pathlib.Path(file).name, line)] for line in marked_lines(file, name)], summary(answer)
    return answer["sites"][0]


def assert_kept_at(holder, file, name):
    kept_at = holder["kept_at"] or {"file": "", "line": None}
    assert (pathlib.Path(kept_at["file"]).name, kept_at["line"]) == (
        pathlib.Path(file).name, marked_line(file, name)), holder
    assert name in kept_at["source"].partition("site:")[2]


def assert_nothing_found(answer):
    assert not any(answer[key] for key in ("sites", "holders", "hints")), summary(answer)
    assert "--duration" in answer["next"]


def summary(answer):
    """For a failure's message: all but the stacks."""
    sites = [{key: value for key, value in site.items() if "stack" not in key}
             for site in answer["sites"]]
    return json.dumps({**answer, "sites": sites})


# Each leak of python_leaks.py, with its holder's name, function and type.
HOLDERS = {
    "attribute": ("trainer.callbacks[0].outputs", None, "list"),
    "closure": ("seen", "log", "list"),
    "class": ("Registry.instances", None, "list"),
    "lru_cache": ("decode", None, "lru_cache"),
    "slot": ("slotted.queue", None, "collections.deque"),
    "default": ("memo", "remember", "list"),
    "generator": ("staged", "read_ahead", "dict"),
    "untracked": ("untracked", None, "dict"),
    "set": ("members", None, "set"),
}


def holders(answer):
    return {(holder["name"], holder["function"], holder["type"]) for holder in answer["holders"]}


def check_holders(spawn, python, *words):
    """In two runs, since a holder must have a tenth of the growth to be shown."""
    for leaks in (list(HOLDERS)[:5], list(HOLDERS)[5:]):
        job = start_ready(spawn, python, WORKLOADS / "python_leaks.py", *leaks, *words)
        answer = explain(job)
        job.kill()
        assert holders(answer) == {HOLDERS[leak] for leak in leaks}, summary(answer)
        assert answer["holder_search"] == "complete"
        for holder in answer["holders"]:
            assert holder["pid"] == job.pid and holder["file"].endswith("python_leaks.py")
            assert 3 < holder["items_per_second"] < 55 and holder["items"] > 10
            assert holder["item_type"] in ("bytes", "str") and holder["bytes_per_item"] > 3600
            assert 3600 < holder["bytes"] / holder["items"] < 4400
            assert holder["kept_at"]["file"].endswith("python_leaks.py"), holder


def check_other_holders(spawn, python):
    """What is more than a container that gets longer, and the bounds of those that are."""
    job = start_ready(spawn, python, WORKLOADS / "python_leaks.py",
                      "text", "errors", "cycles", "samples", "bounded", "nested")
    answer = explain(job)
    found = {holder["name"]: holder for holder in answer["holders"]}
    assert {name: holder["holding"] for name, holder in found.items()} == {
        "transcript": "value", "errors": "frames", "self.done": "cycles", "samples": "value",
        "lookup": "items", "nested": "items"}, summary(answer)
    for name, mark in {"transcript": "text", "errors": "errors", "self.done": "cycles",
                       "samples": "samples", "lookup": "bounded", "nested": "nested"}.items():
        assert_kept_at(found[name], "python_leaks.py", mark)
        assert 0.5 < found[name]["bytes_per_second"] / found["nested"]["bytes_per_second"] < 2
    assert (found["lookup"]["max_items"], found["errors"]["max_items"]) == (50000, None)
    assert any("collector is off" in hint for hint in answer["hints"])


def check_stacks(spawn, python):
    """The main thread, another thread, a forked worker, and objects too small for malloc."""
    job = start_ready(spawn, python, WORKLOADS / "python_leaks.py",
                      "closure", "thread", "worker", "small")
    answer = explain(job)
    sites = dict(zip(places(answer), answer["sites"]))
    wanted = {name: ("python_leaks.py", marked_line("python_leaks.py", name))
              for name in ("payload", "thread", "worker", "small")}
    assert set(wanted.values()) <= set(sites), summary(answer)

    site = sites[wanted["payload"]]
    assert (site["pid"], site["evidence"]) == (job.pid, "allocated")
    assert site["source"].startswith("return bytes(4000)")
    assert [frame["function"] for frame in site["stack"] if not frame["module"]] == [
        "payload", "log", "<lambda>", "main", "<module>"]
    assert site["stack"][0]["module"]
    assert sites[wanted["worker"]]["pid"] != job.pid
    assert {("backlog", "in_thread", "list"), ("batches", "in_worker", "list")} <= holders(answer)
