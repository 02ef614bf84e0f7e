"""Races between `explain` and the job, each of which comes up in only a few runs of a hundred."""
import os

import pytest
from explaining import WORKLOADS, assert_kept_at, explain, start_ready, summary
from support import PYTHON, needs_root

pytestmark = [needs_root, pytest.mark.stress]

RUNS = 100 if os.environ.get("MEMCREEP_STRESS") == "full" else 2


def answers(spawn, word):
    for _ in range(RUNS):
        job = start_ready(spawn, PYTHON, WORKLOADS / "racing_leaks.py", word)
        yield explain(job, seconds=5)
        job.kill()


def test_a_replaced_container_has_its_line_however_late_it_is_seen_to_move(spawn):
    marks = {"pair[0]": "pair", "state['text']": "state", "rows": "rows"}
    for answer in answers(spawn, "replaced"):
        assert {holder["name"] for holder in answer["holders"]} == set(marks), summary(answer)
        for holder in answer["holders"]:
            assert_kept_at(holder, "racing_leaks.py", marks[holder["name"]])


def test_a_frame_that_passes_to_another_call_gives_no_name(spawn):
    for answer in answers(spawn, "frames"):
        assert [holder["name"] for holder in answer["holders"]] in (
            ["self.outputs"], ["models[0].outputs"]), summary(answer)
