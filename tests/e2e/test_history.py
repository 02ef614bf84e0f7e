"""The daemon's history, and `memcreep report`."""
import contextlib
import datetime
import json
import os
import pathlib
import random
import re
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import time

import pytest
from monitoring import QUICK, Daemon, Metrics, Shell, opener, restore_history
from support import MEMCREEP, MIB, ROOT, memcreep, memcreep_json, needs_root, wait_for, workload

pytestmark = needs_root


@pytest.fixture
def shell(spawn):
    return Shell(spawn)


@pytest.fixture
def start(spawn, tmp_path, shell):
    return lambda *args, **options: Daemon(spawn, tmp_path, *QUICK, "--only-pid", shell.pid, *args,
                                           **options)


@contextlib.contextmanager
def database(folder):
    with contextlib.closing(sqlite3.connect(folder / "history.db", isolation_level=None,
                                            timeout=30)) as connection:
        yield connection


def end(pid):
    with open(os.pidfd_open(pid), "rb") as ended:
        os.kill(pid, signal.SIGKILL)
        select.select([ended], [], [])


def test_episodes_and_their_outcomes(start, shell):
    daemon = start()
    stops = shell.start(workload("leaker", "heap", 3, 200, "-n", "stops"))
    exits = shell.start(workload("leaker", "heap", 3, 200, "-n", "exits"))
    goes_on = shell.start(["prlimit", "--nofile=4096",  # It keeps 12 descriptors a second
                           *workload("leaker", "shm_kept", 3, 200, "-n", "goes_on")])
    wait_for(lambda: [(e["outcome"], e["rate_bytes_per_second"]) for e in daemon.episodes()] == [
        ("ongoing", pytest.approx(3 * MIB, rel=0.2))] * 3, "three episodes")
    os.kill(stops, signal.SIGSTOP)
    os.kill(exits, signal.SIGKILL)
    daemon.await_log("saved episode .*: stopped")
    daemon.await_log("saved episode .*: exited")
    while_running = daemon.episodes()
    daemon.stop()

    episodes = {episode["comm"]: episode for episode in daemon.episodes()}
    assert len(while_running) == 3
    assert {comm: (e["pid"], e["outcome"], e["cause"]) for comm, e in episodes.items()} == {
        "stops": (stops, "stopped", "anonymous"), "exits": (exits, "exited", "anonymous"),
        "goes_on": (goes_on, "ongoing", "shared_memory")}
    exited = episodes["exits"]
    times = [datetime.datetime.fromisoformat(exited[key]) for key in ("since", "detected", "ended")]
    assert times == sorted(times) and episodes["goes_on"]["ended"] is None
    assert exited["rate_bytes_per_second"] == pytest.approx(3 * MIB, rel=0.2)

    def found(*args):
        return [episode["comm"] for episode in daemon.episodes(*args)]
    assert found("--pid", exits) == found("--job", exited["job_id"]) == found(exited["id"]) == [
        "exits"]
    assert found("--since", "2999-01-01") == ["goes_on"] and found("--until", "1h") == []
    assert len(found("--since", "1h", "--until", "2999-01-01T00:00:00+02:00")) == 3

    text = memcreep("report", "--state-dir", daemon.state, exited["id"]).stdout
    assert "Host memory grew by" in text and "It exited at" in text
    assert re.search(r"^host .* peak \d", text, re.M) and max(map(len, text.splitlines())) <= 80
    assert {path.stat().st_mode & 0o077 for path in (daemon.state, *daemon.state.iterdir())} == {0}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_restart_carries_on(start, shell, ending):
    lives = shell.start(workload("leaker", "heap", 1, 200))
    dies = shell.start(workload("leaker", "heap", 2, 200))
    first = start("--min-span", "8s")
    first.await_log("saved episode 2")
    first.await_metric("process_growing", 1, pid=lives)
    first.process.send_signal(ending)
    first.process.wait()
    end(dies)

    second = start("--min-span", "8s")
    assert second.metrics().value("job_growing") == 1
    second.await_log("saved episode .*: exited")
    assert sorted((e["pid"], e["outcome"], e["ended_is_last_seen"]) for e in second.episodes()) == (
        sorted([(lives, "ongoing", False), (dies, "exited", True)]))
    assert "last seen at" in memcreep("report", "--state-dir", second.state, "--pid", dies).stdout


@pytest.fixture
def left_growing(start, shell):
    """The PID of a leaker, whose episode a daemon that has stopped left ongoing."""
    leaker = shell.start(workload("leaker", "heap", 3, 200))
    first = start()
    first.await_log("saved episode 1")
    first.stop()
    return leaker


def test_other_thresholds_end_no_episode(start, left_growing):
    daemon = start("--min-growth", "5MiB")
    daemon.await_metric("job_growing", 1)
    daemon.stop()
    assert [episode["outcome"] for episode in daemon.episodes()] == ["ongoing"]
    assert "steady again" not in daemon.log()


def test_lock_on_writing_at_the_start_costs_no_verdict(start, left_growing, tmp_path):
    with database(tmp_path / "state") as db:
        db.execute("BEGIN EXCLUSIVE")
        daemon = start("--interval", "1h")
        assert daemon.metrics().value("job_growing") == 1
        daemon.await_log("locked")
    memcreep("report", "--sync", "--socket", daemon.socket)
    daemon.await_log("written again")
    assert [episode["outcome"] for episode in daemon.episodes()] == ["ongoing"]


@contextlib.contextmanager
def locked_against_readers(folder):
    with database(folder) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        yield


def test_lock_on_reading_at_the_start_is_waited_for(spawn, shell, left_growing, tmp_path):
    with locked_against_readers(tmp_path / "state"):
        daemon = spawn(MEMCREEP, "daemon", *QUICK, "--interval", "1h", "--only-pid", shell.pid,
                       "--listen", "127.0.0.1:0", "--state-dir", tmp_path / "state", "--socket",
                       tmp_path / "socket", stderr=subprocess.PIPE)
        assert "waiting" in daemon.stderr.readline()
    line = next(line for line in daemon.stderr if "serving" in line)
    assert Metrics(opener.open(line.split()[-1]).read().decode()).value("job_growing") == 1


def test_episode_outlasts_a_long_lock_at_the_start(start, left_growing, tmp_path):
    with locked_against_readers(tmp_path / "state"):
        daemon = start()
        daemon.await_metric("job_growing", 1)
    daemon.await_log("saved episode 1")
    end(left_growing)
    daemon.await_log("saved episode 1 .*: exited")
    assert [episode["outcome"] for episode in daemon.episodes()] == ["exited"]


def test_sync_needs_no_tick(start, left_growing):
    daemon = start("--interval", "1h")

    def synced():
        return memcreep("report", "--json", "--sync", "--socket", daemon.socket)
    assert '"outcome": "ongoing"' in synced().stdout
    end(left_growing)
    assert [episode["outcome"] for episode in daemon.episodes()] == ["ongoing"]
    report = synced()
    assert '"outcome": "exited"' in report.stdout and not report.stderr


def test_sync_gives_up_on_a_silent_daemon_and_needs_none(spawn, tmp_path):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(tmp_path / "socket"))
        assert "may be missing" not in memcreep("report", "--sync", "--socket", tmp_path / "socket",
                                                status=1).stderr
        silent.listen()
        report = spawn(MEMCREEP, "report", "--sync", "--socket", tmp_path / "socket",
                       stderr=subprocess.PIPE)
        assert "may be missing" in report.stderr.readline()


def test_state_is_saved_and_forgotten(start, shell):
    daemon = start("--interval", "20ms")

    def saved():
        with database(daemon.state) as connection:
            keys = connection.execute("SELECT key FROM state WHERE key LIKE 'process %'").fetchall()
        return {int(re.search(r"\d+", key)[0]) for key, in keys}

    pids = [shell.start(workload("leaker", "flat", 0, 200, "-b", 20)) for _ in range(2)]
    wait_for(lambda: saved() >= set(pids), "each state to be saved")
    os.kill(pids.pop(), signal.SIGKILL)
    wait_for(lambda: saved() == set(pids), "the dead one's state to go")


def test_reboot_confuses_no_pid(start, shell):
    shell.start(workload("leaker", "heap", 2, 200, "-b", 20))
    first = start()
    first.await_log("saved episode 1")
    first.stop()
    with database(first.state) as db:
        db.execute("UPDATE settings SET value = 'earlier' WHERE key = 'boot_id'")
        db.execute("UPDATE episodes SET boot_id = 'earlier'")

    second = start("--interval", "1h")
    assert second.metrics().find("job_info") and not second.metrics().find("job_growing")
    assert [episode["outcome"] for episode in second.episodes()] == ["exited"]


@pytest.mark.long
def test_sigkill_loses_no_saved_episode(start, shell):
    chance = random.Random(5)
    logged = {}
    for _ in range(50):
        daemon = start("--interval", "20ms", "--min-span", "300ms", "--min-growth", "1MiB")
        for _ in range(3):
            shell.start(workload("leaker", "heap", 10, chance.uniform(0.6, 1.5)))
        time.sleep(chance.uniform(0, 1.5))
        daemon.process.kill()
        daemon.process.wait()
        logged.update(re.findall(r"saved episode (\d+) .*: (\w+)\n", daemon.log()))
        stored = {str(episode["id"]): episode["outcome"] for episode in daemon.episodes()}
        assert all(stored[key] == outcome or outcome == "ongoing"
                   for key, outcome in logged.items())
    with database(daemon.state) as db:
        assert len(logged) >= 20 and db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def corrupt(folder):
    (folder / "history.db").write_bytes(b"no database, and yet somebody's file" * 50)


def damage(folder):
    with (folder / "history.db").open("r+b") as file:
        file.seek(100)
        file.write(b"\xff" * 3000)


def upgrade(folder):
    with database(folder) as db:
        db.execute("PRAGMA user_version = 999")


def replace_with_foreign(folder):
    (folder / "history.db").unlink()
    with database(folder) as db:
        db.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize("spoil, words", [
    (corrupt, "corrupt"), (damage, "corrupt"), (upgrade, "newer memcreep"),
    (replace_with_foreign, "not a memcreep database")])
def test_unusable_database_is_left_alone(start, shell, spoil, words):
    first = start()
    first.stop()
    spoil(first.state)
    before = (first.state / "history.db").read_bytes()

    daemon = start()
    shell.start(workload("leaker", "heap", 3, 200))
    assert daemon.await_metric("job_growing", 1).value("source_up", source="history") == 0
    daemon.stop()
    assert daemon.log().count(words) == 1
    assert words in memcreep("report", "--state-dir", daemon.state, status=1).stderr
    assert (daemon.state / "history.db").read_bytes() == before


def test_folder_that_others_can_write_is_refused(start, tmp_path):
    (tmp_path / "state").mkdir()
    os.chown(tmp_path / "state", 65534, 65534)
    start().await_log("others can write")
    assert not list((tmp_path / "state").iterdir())


def test_second_daemon_waits_its_turn(start, shell):
    first, second = start(), start()
    second.await_log("another daemon")
    first.stop()
    second.await_metric("source_up", 1, source="history")


def test_episode_waits_out_a_lock(start, shell):
    daemon = start()
    with database(daemon.state) as db:
        db.execute("BEGIN EXCLUSIVE")
        leaker = shell.start(workload("leaker", "heap", 3, 200))
        daemon.await_metric("job_growing", 1)
        daemon.await_log("locked")
        os.kill(leaker, signal.SIGKILL)
        daemon.await_log("exited while growing")
    daemon.await_log("saved episode 1 .*: exited")
    assert [episode["outcome"] for episode in daemon.episodes()] == ["exited"]


def test_episode_waits_out_a_full_disk(start, shell, tmp_path):
    (tmp_path / "state").mkdir()
    daemon = start(program=("unshare", "--mount", "sh", "-c",
                            'mount -t tmpfs -o size=2M,mode=700 none "$0" && exec "$@"',
                            tmp_path / "state", MEMCREEP))
    ballast = f"/proc/{daemon.process.pid}/root{daemon.state}/ballast"
    subprocess.run(["dd", "if=/dev/zero", f"of={ballast}", "bs=4k"], capture_output=True)
    shell.start(workload("leaker", "heap", 3, 200))
    daemon.await_metric("job_growing", 1)
    daemon.await_log("the disk is full")
    assert "saved episode" not in daemon.log()
    os.unlink(ballast)
    daemon.await_log("saved episode 1")


NEWEST_DUMP = max((ROOT / "tests/fixtures/history").glob("*.sql"))
FILES = "history.db", "history.db-wal", "history.db-shm"


def job_ids(folder, *args, **options):
    return [episode["job_id"] for episode in memcreep_json("report", "--state-dir", folder, *args,
                                                           **options)["episodes"]]


def add_episodes(folder, *jobs):
    with database(folder) as db:
        db.executemany("INSERT INTO episodes (boot_id, job_kind, job_id, detected_boot, outcome) "
                       "VALUES ('', ?, ?, 0, 'exited')", [job.split(":") for job in jobs])


@pytest.fixture
def holding(start, tmp_path):
    """A daemon with job 77314 in its database, and job 2 only in the log of that."""
    restore_history(tmp_path / "state", NEWEST_DUMP)
    daemon = start("--history-age", "36500d")
    add_episodes(daemon.state, "slurm:2")
    return daemon


@contextlib.contextmanager
def paused(daemon):
    """So that it finds all of a change, and no part."""
    assert not memcreep("report", "--sync", "--socket", daemon.socket).stderr
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    yield
    daemon.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("names", [*zip(FILES), FILES, ()],
                         ids=lambda names: "+".join(names) or "folder")
def test_what_is_removed_under_the_daemon_is_restored(holding, names):
    with paused(holding):
        for name in names:
            (holding.state / name).unlink()
        if not names:
            shutil.rmtree(holding.state)
        # A reader makes new files of its own.
        subprocess.run([MEMCREEP, "report", "--state-dir", holding.state], capture_output=True)
    holding.await_log("(?s)removed.* while the daemon was running.*restored")
    assert not memcreep("report", "--sync", "--socket", holding.socket).stderr
    holding.process.kill()
    holding.process.wait()
    assert job_ids(holding.state) == ["77314", "2"]
    assert {path.name: path.stat().st_mode & 0o077
            for path in holding.state.iterdir()} == dict.fromkeys(FILES, 0)


def test_history_that_is_replaced_is_saved_apart(holding, tmp_path):
    other = restore_history(tmp_path / "other", NEWEST_DUMP)
    add_episodes(other, "slurm:3")
    (other / "history.db").rename(holding.state / "history.db")
    aside = holding.await_log(r"saved apart: memcreep report --state-dir (\S+)\n").group(1)
    holding.stop()
    assert (job_ids(aside), job_ids(holding.state)) == (["77314", "2"], ["77314", "3"])


@pytest.mark.parametrize("text, words, is_up", [("", "emptied", 1), ("x" * 5000, "overwritten", 0)],
                         ids=["emptied", "overwritten"])
def test_history_that_is_written_over_is_missed_aloud(start, tmp_path, text, words, is_up):
    restore_history(tmp_path / "state", NEWEST_DUMP)
    daemon = start("--history-age", "36500d", "--interval", "1h")
    with paused(daemon):
        (daemon.state / "history.db").write_text(text)
    report = memcreep("report", "--sync", "--socket", daemon.socket, status=1 - is_up)
    daemon.await_log(f"(?s){words}.*it is lost")
    assert ("may be missing" not in report.stderr) == is_up
    daemon.stop()
    if is_up:
        assert job_ids(daemon.state) == []
    else:
        assert (daemon.state / "history.db").read_text() == text


def test_history_that_cannot_be_restored_yet_is_down(holding):
    with paused(holding):
        shutil.rmtree(holding.state)
        holding.state.touch()
    holding.await_metric("source_up", 0, source="history")
    assert "may be missing" in memcreep("report", "--sync", "--socket", holding.socket,
                                        status=1).stderr
    holding.state.unlink()
    holding.await_metric("source_up", 1, source="history")
    assert job_ids(holding.state) == ["77314", "2"]


def test_checkpoint_by_another_program_is_no_loss(holding):
    with database(holding.state) as db:
        for statement in ("CREATE TABLE notes AS SELECT zeroblob(100000)", "PRAGMA wal_checkpoint",
                          "DROP TABLE notes", "PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM"):
            db.execute(statement).fetchall()
            assert not memcreep("report", "--sync", "--socket", holding.socket).stderr
    assert "while the daemon was running" not in holding.log()


@pytest.mark.parametrize("name", [*FILES, "history.db-journal"])
def test_fifo_holds_up_nothing(start, tmp_path, name):
    state = restore_history(tmp_path / "state", NEWEST_DUMP)
    (state / name).unlink(missing_ok=True)
    os.mkfifo(state / name)
    words = f"{name} is not a regular file"
    assert words in memcreep("report", "--state-dir", state, status=1, timeout=60).stderr
    daemon = start()
    daemon.await_log(re.escape(words))
    (state / name).unlink()
    daemon.await_metric("source_up", 1, source="history")


FILL = 'cat /dev/zero >"$0/ballast" 2>/dev/null'
PROTECT = 'mount -o remount,ro "$0"'


@pytest.mark.parametrize("spoil", [FILL, PROTECT], ids=["full", "read-only"])
def test_report_needs_to_write_nothing(holding, tmp_path, spoil):
    disk = tmp_path / "a disk?%41"
    disk.mkdir()
    holding.process.kill()
    holding.process.wait()

    def read(names, *args):
        copy = " ".join(f'"{holding.state / name}"' for name in names)
        script = f'mount -t tmpfs -o size=2M none "$0" && cp {copy} "$0" && ({spoil}; exec "$@")'
        return json.loads(memcreep(
            "report", "--json", "--state-dir", disk, *args, env={**os.environ, "TMPDIR": disk},
            program=("unshare", "--mount", "sh", "-c", script, disk, MEMCREEP)).stdout)["episodes"]
    for count, ids in (1, ["77314"]), (2, ["77314", "2"]), (3, ["77314", "2"]):
        assert [episode["job_id"] for episode in read(FILES[:count])] == ids
        assert read(FILES[:count], "--job", 77314) == holding.episodes("--job", 77314)


@pytest.mark.parametrize("spoil", [FILL, 'mount -o remount,bind,ro "$0"'],
                         ids=["full", "read-only"])
def test_report_reads_a_live_history_without_writing(start, tmp_path, spoil):
    kept = restore_history(tmp_path / "kept", NEWEST_DUMP)
    (tmp_path / "state").mkdir()
    daemon = start("--history-age", "36500d", program=(
        "unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=2M,mode=700 none "$0" && '
        f'cp "{kept}/history.db" "$0" && exec "$@"', tmp_path / "state", MEMCREEP))
    assert job_ids(daemon.state, "--job", 77314, program=(
        "nsenter", "--mount", "--target", str(daemon.process.pid), "unshare", "--mount", "sh", "-c",
        f'{spoil}; exec "$@"', daemon.state, MEMCREEP)) == ["77314"]


def test_large_report_needs_no_temporary_file(tmp_path):
    state = restore_history(tmp_path / "state", NEWEST_DUMP)
    with database(state) as db:
        db.execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 300000) "
                   "INSERT OR IGNORE INTO samples "
                   "SELECT CAST(detected * 1000 AS INTEGER) + i, 1, i FROM n, episodes")
    (tmp_path / "full").mkdir()
    assert job_ids(state, "--job", 77314, env={**os.environ, "TMPDIR": tmp_path / "full"}, program=(
        "unshare", "--mount", "sh", "-c",
        f'mount -t tmpfs -o size=4k none "$0" && ({FILL}; exec "$@")', tmp_path / "full",
        MEMCREEP)) == ["77314"]


def test_job_is_found_by_its_short_names(tmp_path):
    state = restore_history(tmp_path / "state", NEWEST_DUMP)
    service, scope, nested = "leak.service", "leak.scope", "user@1.service/leak.service"
    add_episodes(state, *(f"unit:{unit}" for unit in (service, scope, nested, "leaky.service",
                                                      "a-leak.service")),
                 "container:0123456789abcdef", "pbs:77.head")
    for job, ids in {"leak": [service, scope, nested], "unit:leak": [service, scope, nested],
                     "leak.service": [service, nested], "unit:leak.scope": [scope],
                     "user@1.service/leak": [nested], nested: [nested], "user@1": [], "lea%": [],
                     "slurm:leak": [], "unit:": [], "slurm:77314": ["77314"],
                     "container:01234567": ["0123456789abcdef"], "0123456": [],
                     "pbs:77": ["77.head"]}.items():
        assert job_ids(state, "--job", job) == ids, job


@pytest.mark.long
def test_sqlite_of_rhel_9(start, shell, tmp_path, monkeypatch):
    library = pathlib.Path(os.environ.get("MEMCREEP_OLD_SQLITE", ""), "libsqlite3.so.0")
    if not library.exists():
        pytest.skip("SQLite 3.34 was not downloaded")
    dumps = sorted(NEWEST_DUMP.parent.glob("*.sql"))
    states = [restore_history(tmp_path / dump.stem, dump) for dump in dumps]
    expected = [memcreep_json("report", "--state-dir", state, 1) for state in states]
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))
    assert [memcreep_json("report", "--state-dir", state, 1) for state in states] == expected

    daemon = start("--history-age", "36500d", state=states[0].name)
    assert str(library) in pathlib.Path(f"/proc/{daemon.process.pid}/maps").read_text()
    (daemon.state / "history.db").unlink()
    daemon.await_log("restored")
    leaker = shell.start(workload("leaker", "heap", 3, 200))
    daemon.await_log("saved episode 2")
    daemon.stop()
    assert daemon.episodes(1) == expected[0]["episodes"] and daemon.episodes(2)[0]["series"]

    pruning = start("--history-size", "1KiB", state=states[0].name)
    assert pruning.metrics().value("job_growing") == 1
    wait_for(lambda: [e["pid"] for e in pruning.episodes()] == [leaker], "the old one to go")
    assert "no history is being written" not in daemon.log() + pruning.log()


def test_age_and_size_are_capped(start):
    first = start()
    first.stop()
    now = time.time()
    with database(first.state) as db:
        db.execute("BEGIN")
        db.executemany("INSERT INTO samples VALUES (?, 1, 1000000)",
                       [(int(now - age) * 1000,) for age in range(100, 100_000)])
        db.executemany("INSERT INTO episodes (boot_id, job_kind, job_id, detected_boot, ended, "
                       "outcome) VALUES ('', 'slurm', ?, 0, ?, 'exited')",
                       [("old", now - 3 * 86400), ("recent", now - 3600)])
        db.execute("COMMIT")

    daemon = start("--history-age", "2d", "--history-size", "256KiB")
    wait_for(lambda: [e["job_id"] for e in daemon.episodes()] == ["recent"], "the old one to go")
    with database(daemon.state) as db:
        pages, free, size = (db.execute(f"PRAGMA {name}").fetchone()[0]
                             for name in ("page_count", "freelist_count", "page_size"))
        newest, = db.execute("SELECT max(time_ms) FROM samples").fetchone()
    assert (pages - free) * size <= 256 * 1024 and newest >= int(now - 100) * 1000


@pytest.mark.parametrize("dump", sorted((ROOT / "tests/fixtures/history").glob("*.sql")),
                         ids=lambda path: path.stem)
def test_every_released_format_opens_whole(start, tmp_path, dump):
    state = restore_history(tmp_path / "state", dump)
    before = (state / "history.db").read_bytes()
    unmigrated = memcreep_json("report", "--state-dir", state, "--job", "77314")["episodes"]
    assert (state / "history.db").read_bytes() == before
    daemon = start("--history-age", "36500d")
    daemon.await_metric("source_up", 1, source="history")
    assert daemon.episodes("--job", "77314") == unmigrated
    episode, = daemon.episodes("--job", "77314")
    assert (episode["outcome"], episode["cause"], episode["user"], episode["ended"]) == (
        "oom_killed", "anonymous", "trainer", "2025-03-01T14:00:00Z")
    assert (episode["at_risk"], episode["warned"]) == (
        (None, None) if dump.stem == "version-1" else (True, "2025-03-01T13:00:00Z"))
    assert episode["gpu_oom"] == (None if dump.stem < "version-3" else {
        "count": 3, "pid": 4182, "time": "2025-03-01T12:00:00Z", "device": "GPU-5c3e1a2b",
        "device_index": 1, "asked_bytes": 20 * 2**30, "allocated_bytes": 56 * 2**30,
        "reserved_bytes": 60 * 2**30, "file": "/srv/train.py", "line": 61, "function": "validate",
        "source": "logits = model(batch)", "fate": "survived"})
    assert (episode["uid"], episode["host"], len(episode.get("process_series", []))) == (
        (None, None, 0) if dump.stem < "version-4" else (1000, "node07", 1))
    assert episode["explanation"]["sites"][0]["line"] == 88
    assert [len(series["points"]) for series in episode["series"]] == [5, 5]
    assert "train.py:88" in memcreep("report", "--state-dir", daemon.state, 1).stdout


def test_report_with_nothing_to_read(tmp_path):
    assert "no history here" in memcreep("report", "--state-dir", tmp_path, status=1).stderr
    assert "needs a time" in memcreep("report", "--since", "2025-13-45", status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mode, evidence", [("passive", "first_touched"), ("full", "allocated")])
def test_growing_job_is_explained_once(start, shell, mode, evidence):
    daemon = start("--explain", mode, "--explain-duration", "9s")
    leaker = shell.start(workload("leaker", "heap", 3, 200))
    daemon.await_log("saved the explanation")
    site = daemon.episodes()[0]["explanation"]["sites"][0]
    assert (site["pid"], site["evidence"]) == (leaker, evidence)
    assert "leaker.c" in memcreep("report", "--state-dir", daemon.state, 1).stdout
    daemon.stop()
    assert daemon.log().count("explaining pid") == 1
