"""memcreep analyze, on logs of each format and as people save them.

In every fixture the first series gains 10 MiB a minute for an hour, and any second one is flat.
"""
import csv
import datetime
import gzip
import io
import json
import os
import re

import pytest
from support import GIB, MIB, ROOT, memcreep, memcreep_json

LOGS = ROOT / "tests/fixtures/logs"
RATE = 10 * MIB / 60
PLAIN = (LOGS / "plain.csv").read_text()
START = datetime.datetime(2025, 3, 4, 23, 30)


def analyze(path, *options):
    return memcreep_json("analyze", *options, path)["series"]


def verdict(series):
    return {key: value for key, value in series.items() if key != "name"}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "log"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path
    return save


def table(header, row):
    """The rows of plain.csv, each written from its minute and its MiB."""
    return header + "\n" + "".join(row(i, 1000.5 + 10 * i) + "\n" for i in range(60))


def dated(form):
    return table("time,rss_mib",
                 lambda i, mib: f'"{START + datetime.timedelta(minutes=i):{form}}",{mib}')


def with_lines(change):
    lines = PLAIN.splitlines()
    return "\n".join(change(lines)) + "\n"


def all_quoted():
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(PLAIN.splitlines()))
    return out.getvalue()


@pytest.mark.parametrize("file, names, signal", [
    ("plain.csv", ["rss_mib"], "host"),
    ("nvidia_smi.csv", ["GPU 0", "GPU 1"], "device"),
    ("grafana.csv", ["trainer-0", "trainer-1"], "host"),
    ("mprof.dat", ["run 1: train.py", "run 2: evaluate.py"], "host"),
    ("prometheus.json", [f'container_memory_rss_bytes{{pod="trainer-{n}"}}' for n in (0, 1)],
     "host"),
])
def test_each_format_is_known_by_its_content(saved, file, names, signal):
    leaking, *flat = series = analyze(saved((LOGS / file).read_bytes()))
    assert [one["name"] for one in series] == names
    assert (leaking["state"], leaking["signal"], leaking["samples"]) == ("growing", signal, 60)
    assert leaking["rate_bytes_per_second"] == pytest.approx(RATE, rel=0.001)
    [episode] = leaking["episodes"]
    assert episode["since_seconds"] < 120 and episode["ended_seconds"] is None
    assert 25 * 60 <= episode["detected_seconds"] <= 35 * 60
    assert all((one["state"], one["episodes"]) == ("steady", []) for one in flat)


AS_SAVED = {
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian without a mark": PLAIN.encode("utf-16-be"),
    "gzip": gzip.compress(PLAIN.encode()),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted": all_quoted(),
    "titles": "Memory report,,\nExported,2025-03-05,\n\n" + PLAIN,
    "blank rows": with_lines(lambda lines: lines[:9] + ["", ",,", "# paused"] + lines[9:]),
    "header again": with_lines(lambda lines: lines[:30] + lines[:1] + lines[30:]),
    "newest first": with_lines(lambda lines: lines[:1] + lines[:0:-1]),
    "missing cells": PLAIN + "2025-03-05 00:31:00,null,1\n2025-03-05 00:32:00,[N/A],1\n",
    "units in cells": table("seconds,a", lambda i, mib: f"{60 * i},{mib * 1024:.0f} kB"),
    "units row": table("elapsed,rss\n[min],[MiB]", lambda i, mib: f"{i},{mib}"),
    "thousands": table("seconds,bytes", lambda i, mib: f'{60 * i},"{mib * MIB:,.0f}"'),
    "epoch ms": table("time,RSS (MB)", lambda i, mib: f"{1741131000000 + 60000 * i},{mib}"),
    "date apart": PLAIN.replace("timestamp", "date time").replace(" ", ","),
    "blanks": table("# elapsed_s  rss (MiB)", lambda i, mib: f"{60 * i:6}   {mib}"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "no date": dated("%H:%M:%S"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them_give_the_same_result(saved, form):
    done = memcreep("analyze", "--json", saved(AS_SAVED[form]))
    [series] = json.loads(done.stdout)["series"]
    assert verdict(series) == verdict(analyze(LOGS / "plain.csv")[0])
    assert re.fullmatch(r"memcreep: \S+: read as a table; .*\n", done.stderr)


def test_a_clock_set_back_changes_nothing(saved):
    log = table("seconds,rss_mib", lambda i, mib: f"{5000 + 60 * i - 1200 * (i >= 40)},{mib}")
    assert verdict(analyze(saved(log))[0]) == verdict(analyze(LOGS / "plain.csv")[0])


@pytest.mark.parametrize("content, named, settled", [
    (table("seconds,rss", lambda i, mib: f"{60 * i},{mib}"), "--unit", ["--unit", "MiB"]),
    (table("", lambda i, mib: f"{1741131000 + 60 * i},{4096 - i} MiB,{mib} MiB"), "--column",
     ["--column", "3"]),
    (table("seconds;rss_mib", lambda i, mib: f"{60 * i};{mib / 1000:.3f}"), "--decimal",
     ["--decimal", ","]),
])
def test_what_is_ambiguous_names_the_option_that_settles_it(saved, content, named, settled):
    path = saved(content)
    assert named in memcreep("analyze", path, status=1).stderr
    assert analyze(path, *settled)[0]["rate_bytes_per_second"] == pytest.approx(RATE, rel=0.01)


def test_dates_that_could_be_either_way_round(saved):
    path = saved("date,bytes\n01/02/2025,1\n03/05/2025,2\n")
    assert "--date-order" in memcreep("analyze", path, status=1).stderr
    assert analyze(path, "--date-order", "dmy")[0]["duration_seconds"] == 91 * 86400
    assert analyze(path, "--date-order", "mdy")[0]["duration_seconds"] == 62 * 86400


def test_nothing_is_assumed_in_silence(saved):
    notes = memcreep("analyze", saved(table("time,a,b", lambda i, mib: f"{i},{mib * MIB},7")))
    assert all(option in notes.stderr for option in ("--time-unit", "--column", "--unit"))


def test_gpus_are_told_apart_without_an_index(saved):
    log = re.sub(r", (index|0|1),", ",", (LOGS / "nvidia_smi.csv").read_text())
    assert [one["state"] for one in analyze(saved(log))] == ["growing", "steady"]


def test_mprof_children_and_arguments():
    done = memcreep("analyze", LOGS / "mprof.dat")
    assert "--column children" in done.stderr and "secret" not in done.stdout
    assert [one["name"] for one in analyze(LOGS / "mprof.dat", "--column", "children")] == [
        "run 1, child 0"]


def test_a_log_by_step():
    [series] = analyze(LOGS / "steps.csv")
    assert series["axis"] == "steps"
    assert series["rate_bytes_per_second"] == pytest.approx(10 * MIB / 50)
    assert series["episodes"][0]["detected_seconds"] == 20 * 50
    assert analyze(LOGS / "steps.csv", "--min-span", "80")[0]["state"] == "unknown"
    assert "rows" in memcreep("analyze", "--min-span", "5m", LOGS / "steps.csv", status=2).stderr


def watch_line(second, with_verdicts):
    event = {"event": "sample", "pid": 7, "seconds": second + 0.25,
             "memory": {"footprint_bytes": GIB, "device_bytes": second * MIB, "partial": ["}\""]}}
    if with_verdicts:
        event["verdicts"] = [
            {"series": "device", "device": "GPU-a", "bytes": second * MIB},
            {"series": "host", "device": None, "bytes": GIB},
            {"series": "uvm_mapped", "device": None, "bytes": None}]
    return json.dumps(event)


@pytest.mark.parametrize("with_verdicts, device", [(True, "device GPU-a"), (False, "device")])
def test_a_watch_recording_on_standard_input(with_verdicts, device):
    lines = [watch_line(second, with_verdicts) for second in range(60)]
    lines[20] = lines[20][:50]
    lines.append(watch_line(60, with_verdicts).replace("sample", "summary"))
    done = memcreep("analyze", "--json", "--min-span", "30s", "--min-growth", "8MiB", "-",
                    input="\n".join(lines))
    assert [(one["name"], one["samples"], one["state"], one["signal"])
            for one in json.loads(done.stdout)["series"]] == [
        ("host", 59, "steady", None), (device, 59, "growing", "device")]
    assert "line 21" in done.stderr


@pytest.mark.parametrize("layout", [{}, {"sort_keys": True}, {"indent": 1}], ids=str)
def test_what_follows_a_readings_keys_is_skipped_but_must_close(saved, layout):
    unread = {"unread": [{"bytes": 1, "text": "\\\"]}" * 1000}, "\\"], "zero": 0}
    events = [json.loads(watch_line(second, True)) | unread for second in range(60)]
    for event in events:
        event["verdicts"][0] |= unread
    lines = [json.dumps(event, **layout) for event in events]
    lines[0] = lines[0][:-1]
    done = memcreep("analyze", "--json", "--min-span", "30s", "--min-growth", "8MiB",
                    saved("\n".join(lines)))
    _, device = json.loads(done.stdout)["series"]
    assert (device["name"], device["samples"]) == ("device GPU-a", 59)
    assert device["rate_bytes_per_second"] == pytest.approx(MIB)
    assert re.findall(r"line \d+", done.stderr) == ["line 1"]


def test_a_wrong_row_is_reported_by_line_and_many_are_refused(saved):
    done = memcreep("analyze", "--json", saved("\n" + PLAIN.replace("1100.5", "11oo.5")))
    assert "line 13: '11oo.5'" in done.stderr
    assert json.loads(done.stdout)["series"][0]["samples"] == 59
    assert "too many" in memcreep("analyze", saved(PLAIN.replace(",11", ",x")), status=1).stderr


@pytest.mark.parametrize("content, said", [
    (b"", "empty"),
    (b"PK\x03\x04" + bytes(100), "not a text file"),
    (b"just some words\n", "no rows of numbers"),
    (gzip.compress(PLAIN.encode(), mtime=0)[:-30], "gzip"),
    ((LOGS / "prometheus.json").read_bytes()[:900], "cut short"),
    (b'{"status":"error","error":"too many samples"}', "too many samples"),
    (b'{"some":"thing"}', "not from watch"),
    (PLAIN.encode() + b"1" * 2 * MIB, "line 62 is longer"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_read_says_why(saved, content, said):
    assert said in memcreep("analyze", saved(content), status=1).stderr


def test_a_huge_file_is_refused_unread(saved):
    path = saved(PLAIN)
    os.truncate(path, 2 * GIB + 1)
    assert "larger than 2.0 GiB" in memcreep("analyze", path, status=1).stderr


def test_unknown_says_whether_the_log_is_short_or_has_just_stepped(saved):
    def said(rows):
        mib = (1000 + 100 * (i >= 60) + 100 * (i >= 70) for i in range(rows))
        log = "seconds,rss_mib\n" + "".join(f"{60 * i},{m}\n" for i, m in enumerate(mib))
        return memcreep("analyze", saved(log)).stdout

    assert "A verdict takes" in said(10)
    assert "two like steps" not in said(10)
    assert "two like steps" in said(75)
    assert "A verdict takes" not in said(75)
    assert "unknown" not in said(100)


def test_limit_and_exit_status(saved):
    [series] = analyze(LOGS / "plain.csv", "--limit", "2190.5MiB")
    assert series["seconds_to_limit"] == pytest.approx(3600, rel=0.01)
    assert analyze(LOGS / "nvidia_smi.csv")[0]["limit_bytes"] == 4 * GIB
    memcreep("analyze", "--fail-on-growth", LOGS / "plain.csv", status=3)
    memcreep("analyze", "--fail-on-growth", "--column", "trainer-1", LOGS / "grafana.csv")
    memcreep("analyze", status=2)
    memcreep("analyze", "--unit", "furlongs", LOGS / "plain.csv", status=2)


@pytest.mark.parametrize("locale, marks", [("C", "#^"), ("C.UTF-8", "█▲")])
def test_the_chart_fits_and_names_stay_text(saved, locale, marks):
    text = memcreep("analyze", "--limit", "4G", saved(PLAIN.replace("rss_", "\033]0;x\a rss_")),
                    env={"LC_ALL": locale}, encoding="utf-8").stdout
    assert re.search(r"growing +600 MiB/h", text) and "full in about 4.2 h" in text
    assert all(mark in text for mark in marks) and "\033" not in text
    assert max(len(line) for line in text.splitlines()) <= 80
