"""What the tests of `explain` share."""
import json
import pathlib
import subprocess

from support import ROOT, memcreep_json

WORKLOADS = ROOT / "tests/workloads"
LIBRARIES = pathlib.Path("/usr/lib") / subprocess.getoutput("cc -print-multiarch")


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
    assert places(answer)[:1] in [[(file, line)] for line in marked_lines(file, name)], (
        summary(answer))
    return answer["sites"][0]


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
