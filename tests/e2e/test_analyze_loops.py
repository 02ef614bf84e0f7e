"""memcreep analyze, on what shell loops, other tools and print statements write.

Each log has 60 samples a minute apart, over midnight. One subject gains 10 MiB a sample, and any
other is flat. tests/fixtures/logs/tools has the same shapes from the real tools.
"""
import datetime
import json
import types

import pytest
from support import GIB, KIB, MIB, ROOT, memcreep

START = datetime.datetime(2025, 12, 31, 23, 30)
MINUTE = ["--time-unit", "60s"]
IN_MIB = ["--unit", "MiB"]
DATE = "{t:%a %b %e %T UTC %Y}"


def log(sample, header="", footer=""):
    """`sample` is a format, or a function of the fields that one may use."""
    def text(i):
        mib, t = 1000 + 10 * i, START + datetime.timedelta(minutes=i)
        fields = dict(i=i, t=t, mib=mib, kib=mib * KIB, bytes=mib * MIB, gib=mib / KIB,
                      left=60000 - mib, left_kib=(60000 - mib) * KIB, step=50 * i,
                      epoch=1767223800 + 60 * i, new_pid=9000 + i, seconds=60 * i)
        return (sample(types.SimpleNamespace(**fields)) if callable(sample) else sample).format(
            **fields)
    return header + "".join(text(i) + "\n" for i in range(60)) + footer


def run(content, *options, status=0):
    return memcreep("analyze", "--json", *options, "-", input=content, status=status)


def check(content, options, names, rate=10 * MIB / 60):
    """The first name is the leak's."""
    series = {one["name"]: one for one in json.loads(run(content, *options).stdout)["series"]}
    assert {name: (one["state"], one["samples"]) for name, one in series.items()} == {
        name: ("steady" if name != names[0] else "growing", 60) for name in names}
    assert series[names[0]]["rate_bytes_per_second"] == pytest.approx(rate, rel=0.02)
    return series[names[0]]


FREE = "               total        used        free      shared  buff/cache   available\n"
MEM = "Mem:           64000 {mib:11} {left:11}         210        6144 {left:11}"
TOP = ("top - {t:%T} up 12 days,  3:00,  2 users,  load average: 3.10, 2.95, 2.80\n"
       "Tasks:   2 total,   1 running,   1 sleeping,   0 stopped,   0 zombie\n"
       "MiB Mem :  64000.0 total,  56184.5 free,   3351.5 used,   6000.0 buff/cache\n\n"
       "    PID USER      PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND\n")
TOP_ROW = "     71 mb        20   0   19.8g {gib:.3f}g 412300 R  99.7   1.2 {i}:00.15 python"
AUX = "USER         PID %CPU %MEM    VSZ   RSS TTY      STAT START   TIME COMMAND\n"
AUX_ROW = "ml   71  187  3.1 23105055 {kib} pts/3 Sl+ 09:10 {i}:00 /bin/python fit.py --key secret"
BANNER = "Linux 6.1.0 (node) \t12/31/2025 \t_x86_64_\t(32 CPU)\n\n"
PIDSTAT = "   UID       PID  minflt/s  majflt/s     VSZ     RSS   %MEM  Command\n"
PIDSTAT_ROW = "  1000        71    300.20      0.00 17100631 {kib}   3.13  python"
DOCKER = "CONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O   BLOCK I/O   PIDS\n"
DOCKER_ROW = "4be1a07c93d2  job  180.31%  {gib:.3f}GiB / 16GiB  5.48%  {step}MB / 3kB  0B / 0B  6"
VMSTAT = ("procs -----------memory---------- ---swap-- -----io---- -system-- ------cpu-----\n"
          " r  b   swpd   free   buff  cache   si   so    bi    bo   in   cs us sy id wa st\n")
SMI_TIME = "{t:%Y/%m/%d %T}"


def vmstat_row(s):
    """The page cache takes free memory too."""
    return (f" 2  0  0 {s.left_kib - 5 * s.kib} 90112 {5 * s.kib}  0  0  5000  40 2310 5100 61  4 "
            "35  0  0")


def old_sar_row(s):
    used = 5 * s.kib
    return f"{s.t:%T} {64000000 - used} {used} {used / 640000:.2f} 0 {4 * s.kib} 100 1.00"


TOOLS = {
    "free -m -s": (log(FREE + MEM + "\nSwap: 8192 0 8192\n"), MINUTE, ["used"]),
    "free -h": (log(DATE + "\nMem: 62Gi {gib:.3f}Gi 50Gi 210Mi 6.0Gi 55Gi"), [], ["used"]),
    "free -b": (log("Mem: 67108864000 {bytes} 1 2 3 4"), MINUTE, ["used"]),
    "free on a large node": (log("Mem: 1056000004 {kib} 1 2 3 4"), MINUTE, ["used"]),
    "free in German": (log("{t:Mi %d. Dez %T CET %Y}\n gesamt benutzt frei gemns. Puffer/Cache\n"
                           "Speicher: 64000 {mib} 1 2 3 4"), [], ["used"]),
    "free with the cache as used": (log(lambda s: (
        " total used free shared buffers cached\n"
        f"Mem: 64000 {5 * s.mib} 1 0 0 {4 * s.mib}\n-/+ buffers/cache: 1 2")), MINUTE, ["used"]),
    "free after the date": (log(DATE + FREE + MEM), [], ["used"]),
    "top": (log(TOP + TOP_ROW + "\n 72 ml rt 0 19.8g 655360 4 S 0.0 1.2 0:00.15 a b\n"), [],
            ["PID 71", "PID 72"]),
    "top after one date": (log(TOP + TOP_ROW, "Wed Dec 31 23:30:00 UTC 2025\n"), [], ["PID 71"]),
    "top | grep": (log(TOP_ROW), MINUTE, ["PID 71"]),
    "top | grep, with commas": (log(lambda s: TOP_ROW.format(**vars(s)).replace(".", ",")), MINUTE,
                                ["PID 71"]),
    "top | grep | ts": (log("{t:%F %T}" + TOP_ROW), ["--column", "8"], ["PID 71"]),
    "ps aux | grep": (log(DATE + "\n" + AUX_ROW + "\nml {new_pid} 0.0 0.0 6332 2048 pts/4 S+ 09:10 "
                          "0:00 grep fit"), [], ["PID 71"]),
    "ps for each PID": (log(AUX + AUX_ROW + "\n" + AUX + "ml 72 0 0 1 99000 ? S Dec30 0:00 x"),
                        MINUTE, ["PID 71", "PID 72"]),
    "ps pasted from a page": (log("PID\u00a0RSS\n71\u00a0{kib}"), MINUTE, ["PID 71"]),
    "ps without PIDs": (log("  RSS\n{kib}\n512000"), MINUTE, ["RSS", "RSS #2"]),
    "ps with the command first": (
        log("  PID CMD                 RSS %MEM\n   71 python fit.py -n 4 {kib} 3.1"), MINUTE,
        ["PID 71"]),
    "ps with the command and the start": (log(
        "PID                  STARTED     RSS CMD\n 71 Wed Dec 31 09:00:00 2025 {kib:7} fit 4"),
        MINUTE, ["PID 71"]),
    "ps with CPU time": (log("    TIME   RSS   PID\n00:00:{i:02} {kib} 71"), MINUTE, ["PID 71"]),
    "ps with etimes": (log("ELAPSED   RSS\n{seconds} {kib}"), [], ["RSS"]),
    "ps with etime": (log(DATE + "\nELAPSED   RSS\n{i:02}:07 {kib}"), [], ["RSS"]),
    "ps until the process ends": (log(DATE + "\n PID RSS\n 71 {kib}", "",
                                      "Thu Jan  1 00:30:00 UTC 2026\n PID RSS\n" * 99), [],
                                  ["PID 71"]),
    "ps with no header": (log("71 {kib} python\n72 512000 python"), MINUTE + ["--unit", "KiB"],
                          ["subject 71", "subject 72"]),
    "pidstat": (log("{t:%I:%M:%S %p}" + PIDSTAT_ROW, BANNER + "11:29:00 PM" + PIDSTAT,
                    "Average:  1000  71  300.20  0.00 17100631 5  3.13  python\n"), [], ["PID 71"]),
    "pidstat -u -r": (log(
        "\n{t:%T} UID PID %usr %system %guest %wait %CPU Command\n"
        "{t:%T} 1000 71 9.00 1.00 0.00 0.00 10.00 python\n\n{t:%T}" + PIDSTAT + "{t:%T}"
        + PIDSTAT_ROW, BANNER), [], ["PID 71"]),
    "pidstat -H -h": (log("\n# Time  " + PIDSTAT + "{epoch}" + PIDSTAT_ROW, BANNER), [],
                      ["PID 71"]),
    "pidstat | grep": (log("{t:%r}" + PIDSTAT_ROW), [], ["PID 71"]),
    "sar with the cache as used": (log(
        old_sar_row, BANNER + "23:29:00 kbmemfree kbmemused %memused kbbuffers kbcached kbcommit "
        "%commit\n"), [], ["kbmemused"]),
    "vmstat": (log(lambda s: VMSTAT * (s.i % 20 == 0) + vmstat_row(s)), MINUTE,
               ["fall of free+buff+cache"]),
    "vmstat | tail -1": (log(lambda s: DATE + "\n" + vmstat_row(s)), [],
                         ["fall of free+buff+cache"]),
    "status": (log("Name:\tpython\nPid:\t71\nVmHWM:\t 9000000 kB\nVmRSS:\t {kib} kB\nThreads:\t4\n"
                   "Name:\tpython\nPid:\t72\nVmRSS:\t 512000 kB"), MINUTE, ["Pid 71", "Pid 72"]),
    "status of several files": (log("/proc/71/status:VmRSS:\t {kib} kB\n"
                                    "/proc/72/status:VmRSS:\t 512000 kB"), MINUTE,
                                ["Pid 71", "Pid 72"]),
    "status on one line": (log(DATE + " VmHWM: 9000000 kB VmRSS: {kib} kB"), [], ["VmRSS"]),
    "meminfo": (log("MemTotal: 65536000 kB\nMemFree: 5 kB\nMemAvailable: {left_kib} kB\n"
                    "VmallocUsed: 1000 kB"), MINUTE, ["fall of MemAvailable"]),
    "docker stats": (log("\033[2J\033[H" + DOCKER + DOCKER_ROW + "\033[K\n90cc3e51f7aa   db   0.20%"
                         "   41.5MiB / 16GiB   0.25%   1kB / 1MB   0B / 0B   6"), MINUTE,
                     ["job", "db"]),
    "docker stats | grep": (log(DATE + "\n" + DOCKER_ROW), [], ["job"]),
    "docker stats --format table": (log("NAME   MEM USAGE / LIMIT\njob   {mib}MiB / 8GiB"), MINUTE,
                                    ["job"]),
    "docker stats --format": (log("job 9.1% {mib}MiB / 8GiB {step}MB / 1MB\n"
                                  "db 0.1% 40MiB / 8GiB 1MB / 1MB"), MINUTE, ["job", "db"]),
    "docker stats --format with colons": (log("job: {mib}MiB / 8GiB\ndb: 40MiB / 8GiB"), MINUTE,
                                          ["job:", "db:"]),
    "docker stats --format json": (log(
        '{{"BlockIO":"{step}MB / 0B","MemPerc":"1.0%","MemUsage":"{mib}MiB / 8GiB","Name":"job"}}\n'
        '{{"BlockIO":"0B / 0B","MemPerc":"1.0%","MemUsage":"40MiB / 8GiB","Name":"db"}}'), MINUTE,
        ["job", "db"]),
    "kubectl top --containers": (log("POD NAME CPU(cores) MEMORY(bytes)\na main 9m {mib}Mi\n"
                                     "b main 9m 80Mi"), MINUTE, ["a main", "b main"]),
    "kubectl top node": (log("NAME CPU(cores) CPU% MEMORY(bytes) MEMORY%\nn1 9m 2% {mib}Mi 7%\n"
                             "n2 <unknown> <unknown> <unknown> <unknown>"), MINUTE, ["n1"]),
    "kubectl top --no-headers": (log(DATE + "\na-0 940m {mib}Mi\na-1 9m 80Mi"), [], ["a-0", "a-1"]),
    "kubectl top -A --no-headers": (log("ml a-0 {i}m {mib}Mi\nml a-1 9m 80Mi"), MINUTE,
                                    ["ml a-0", "ml a-1"]),
    "sstat": (log("JobID          AveCPU     MaxRSS     AveRSS\n------------ -------- ------\n"
                  "7.extern     00:00:00\n7.0          00:{i:02}:00   9000000K {kib:9}K\n"
                  "7.batch                   90000K     90000K"), MINUTE,
              ["JobID 7.0", "JobID 7.batch"]),
    "sstat -p": (log("MaxRSS|JobID|\n{mib}.00M|7.10|\n1120K|7.1|"), MINUTE,
                 ["JobID 7.10", "JobID 7.1"]),
    "sstat -n": (log("7.extern 1120K\n7.0 {kib}K"), MINUTE, ["subject 7.0", "subject 7.extern"]),
    "dmon -o T": (log(" {t:%T} 0 90 - {mib} 4\n {t:%T} 1 90 - 9216 4",
                      "#Time gpu sm mem fb bar1\n#HH:MM:SS Idx % % MB MB\n"), [],
                  ["gpu 0", "gpu 1"]),
    "pmon": (log("0 71 C {mib} python\n0 72 C 500 python\n1 - - - -",
                 "# gpu pid type fb command\n# Idx # C/G MB name\n"), MINUTE,
             ["gpu 0 pid 71", "gpu 0 pid 72"]),
    "nvidia-smi": (log(
        "{t:%a %b %d %T %Y}\n+------+\n| Fan Temp Perf Pwr:Usage/Cap|  Memory-Usage | GPU-Util |\n"
        "|  0  NVIDIA A100  On | 00000000:07:00.0 Off |  0 |\n"
        "| N/A 45C P0 99W / 400W |  {mib}MiB / 40960MiB | 9% |\n"
        "| N/A 45C P0 99W / 400W |  500MiB / 40960MiB | 9% |\n|  0  71  C  python  {mib}MiB |"), [],
        ["GPU 0", "GPU 1"]),
    "nvidia-smi csv without time or index": (log("memory.used [MiB]\n{mib} MiB\n1000 MiB"), MINUTE,
                                             ["GPU 0", "GPU 1"]),
    "nvidia-smi csv between dates": (log(DATE + "\n0, {mib} MiB\n1, 1000 MiB"), [],
                                     ["subject 0", "subject 1"]),
    "nvidia-smi csv without header or index": (log(
        SMI_TIME + ".100, {mib} MiB, 24564 MiB\n" + SMI_TIME + ".101, 1000 MiB, 24564 MiB"), [],
        ["GPU 0", "GPU 1"]),
    "nvidia-smi csv with the time last": (log(
        "{mib} MiB, " + SMI_TIME + ".100\n1000 MiB, " + SMI_TIME + ".101"), [], ["GPU 0", "GPU 1"]),
    "nvidia-smi csv with names": (log(
        SMI_TIME + ".100, NVIDIA A100, 0, {i} %, {mib} MiB\n"
        + SMI_TIME + ".400, NVIDIA A100, 1, 3 %, 1000 MiB"), [], ["GPU 0", "GPU 1"]),
    "nvidia-smi csv of free memory": (log("timestamp, memory.total [MiB], memory.free [MiB]\n"
                                          + SMI_TIME + ".100, 60000 MiB, {left} MiB"), [],
                                      ["fall of GPU 0"]),
}

TABLES = {
    "a header for each row": (log("time,rss_mb\n{t:%T},{mib}"), [], ["rss_mb"]),
    "a header of two rows for each": (log("elapsed,rss\n[s],[MiB]\n{seconds},{mib}"), [],
                                      ["rss [MiB]"]),
    "subjects without times": (log("71,{mib}\n72,500", "pid,rss_mb\n"), MINUTE,
                               ["pid 71", "pid 72"]),
    "subjects under any name": (log("{seconds},a,{mib}\n{seconds},b,500", "seconds,who,rss_mb\n"),
                                [], ["a", "b"]),
    "subjects under a name that is given": (
        log("{seconds},a,{mib}\n{seconds}.5,b,500", "seconds,who,rss_mb\n"),
        ["--subject-column", "who"], ["a", "b"]),
    "steps of several ranks": (log("{step},0,{mib}\n{step},1,500", "step,rank,rss_mb\n"), [],
                               ["rank 0", "rank 1"], 10 * MIB / 50),
    "AM and PM between blanks": (log("{t:%I:%M:%S %p} {mib}", "time rss_mb\n"), [], ["rss_mb"]),
    "the date and a figure": (log(DATE + " {mib}"), IN_MIB, ["column 7"]),
    "pasted from a page": (log("{t:%F\u00a0%T},{mib}\u00a0MiB"), [], ["column 2"]),
    "a time before the header too": (log("{t:%F %T},{mib}", "2025-12-31 23:30:00 x,rss_mb\n"),
                                     [], ["rss_mb"]),
    "the date, a colon and a size": (log(DATE + ": {mib} MB"), [], ["column 7"]),
    "the clock under ps's names": (log("{t:%T} {bytes}", "TIME RSS\n"), [], ["RSS"]),
    "seconds beside sstat's names": (log("{seconds} {mib}", "seconds MaxRSS\n"), IN_MIB,
                                     ["MaxRSS"]),
    "a last line that was cut": (log("{seconds},{mib}", "seconds,rss_mb\n", "3600,16"), [],
                                 ["rss_mb"]),
    "a cgroup's counter": (log("{epoch}\n{mib}"), IN_MIB, ["column 1"]),
    "bytes that look like epochs": (log(lambda s: str(s.bytes + 400 * MIB)), MINUTE, ["column 1"]),
    "available beside the total": (log("{seconds},64000,9,{left}",
                                       "seconds,total_mb,free_mb,available_mb\n"), [],
                                   ["fall of available_mb"]),
    "used beside available": (log("{seconds},{mib},{left}", "seconds,used_mb,available_mb\n"), [],
                              ["used_mb"]),
    "W&B": (log("{seconds},{i},{mib},{mib},500,{i}", "Relative Time (Process),temp-0.7 - _step,"
                "temp-0.7 - system/proc.memory.rssMB,temp-0.7 - system/proc.memory.rssMB__MAX,"
                "8gb free - system/proc.memory.rssMB,8gb free - system/gpu.0.memoryAllocated\n"),
            [], ["temp-0.7 - system/proc.memory.rssMB", "8gb free - system/proc.memory.rssMB"]),
}

PER_STEP = 10 * MIB / 50
BAR = "\r 45%|████▌     | {i}/100 [00:10<00:12, 44.1it/s, loss=1.2]"
PRINTED = {
    "labelled": ("step {step}: loss=1.9, RAM used: {mib} MB", [], ["RAM used"], PER_STEP),
    "a sentence": ("Memory usage at iteration {step}: {mib}.00 MB", [], ["Memory usage at"],
                   PER_STEP),
    "a count before its noun": ("After {step} iterations: {mib}\u00a0MB", [], ["value"], PER_STEP),
    "a numbered request": ("Request #{step}: RSS {mib} MB", [], ["RSS"], PER_STEP),
    "before and after": ("mem before: 500 MB after: {mib} MB", MINUTE, ["after", "mem before"]),
    "GPUs on one line": ("GPU 0: {mib} MB, GPU 1: 500 MB", MINUTE, ["value", "value #2"]),
    "a line for each figure": ("{kib} K used memory\n{left_kib} K free memory", MINUTE,
                               ["used memory"]),
    "changing words after": (lambda s: "rss {mib} MB " + ("in eval", "in training")[s.i % 7 > 0],
                             MINUTE, ["rss"]),
    "words alone": ("step {step} loss 1.9 mem {mib} MiB lr 1e-4", [], ["mem"], PER_STEP),
    "the label after": ("[{step}/9000] {mib} MB used, {left} MB free", [], ["used"], PER_STEP),
    "the unit in the label": ("epoch 1 iter {step} | Memory (MB): {mib} | cpu 3%", [],
                              ["Memory (MB)"], PER_STEP),
    "thousands": ("Step {step:,}: RSS {kib:,} kB (+10.0 MB), delta 10 MB", [], ["RSS"], PER_STEP),
    "a decimal comma": ("Schritt: step {step}; RAM: {mib},25 MB", [], ["RAM"], PER_STEP),
    "steps that start anew": (lambda s: f"epoch:{s.i // 4}step:{s.i % 4 * 50} {s.mib}.5", IN_MIB,
                              ["value"], PER_STEP),
    "the step on an earlier line": ("step {step} loss 1.2\nsaved 45.1 MB\nrss={gib:.4f}GB", [],
                                    ["rss"], PER_STEP),
    "a size under the step's label": (
        lambda s: "step {step} rss {mib} MB" + "\nstep 7 MB" * (s.i == 9), [], ["rss"], PER_STEP),
    "many lines an epoch": (lambda s: f"Epoch {s.i // 30}: rss={s.mib}MB", [], ["rss"], 10 * MIB),
    "ranks": ("[rank0] step {step} mem {mib}MB\n[rank1] step {step} mem 500MB", [],
              ["rank 0", "rank 1"], PER_STEP),
    "srun's labels": ("0: step {step} mem {mib}MB\n1: step {step} mem 500MB", [],
                      ["counter 0", "counter 1"], PER_STEP),
    "GPUs": ("GPU 0: {mib} MB\nGPU 1: 500 MB", MINUTE, ["GPU 0", "GPU 1"]),
    "host and GPU": ("it {step} CPU: {mib} MB GPU: 500 MB", [], ["CPU", "GPU"], PER_STEP),
    "host and GPU lines": ("RAM: {mib} MB\nGPU memory: 500 MB", MINUTE, ["RAM", "GPU memory"]),
    "a peak beside": ("allocated {mib} MB, max allocated 9000 MB, time: 0.41", MINUTE,
                      ["allocated"]),
    "psutil's process": ("pmem(rss={bytes}, vms=99999999999, shared=1)", MINUTE, ["rss"]),
    "psutil's machine": ("svmem(total=67108864000, available=5, percent=3.1, used={bytes})", MINUTE,
                         ["used"]),
    "a dictionary": ("{{'loss': 1.2, 'mem_mb': {mib}, 'epoch': 0.{i:02}, 'step': {step}}}", [],
                     ["mem_mb"], PER_STEP),
    "JSON lines": ('{{"event": "log", "time": {epoch}.5, "rss_mb": {mib}}}', [], ["rss_mb"]),
    "after a progress bar": (BAR * 3 + "Memory: {mib} MB", MINUTE, ["Memory"]),
    "between progress bars": (BAR * 3 + "\r\nMemory: {mib} MB", MINUTE, ["Memory"]),
    "far between progress bars": (lambda s: BAR * (9000 if s.i == 1 else 0) + "\nrss {mib} MB",
                                  MINUTE, ["rss"]),
    "in a progress bar": ("\r 4%|█   | {step}/9000 [1:00:10<2:00:12, 4it/s, mem={mib}MB]", [],
                          ["mem"], PER_STEP),
    "in colour": ("\033[32m{t:%F %T}.123\033[0m | INFO | main:fit:88 - RSS: {mib} MB", [], ["RSS"]),
    "logging": ("{t:%F %T},123 - train - INFO - eta: 7:59:10, memory: {mib}", IN_MIB, ["memory"]),
    "glog": ("I{t:%m%d %T}.123456 1402 fit.py:88] rss {mib} MB", [], ["rss"]),
    "a date without its year": ("{t:%m/%d %T} - mmengine - INFO - memory: {mib}", IN_MIB,
                                ["memory"]),
    "syslog": ("{t:%b %e %T} node fit[71]: rss={mib}M", [], ["rss"]),
    "a time of day": ("[{t:%r}] using {mib} MB of memory", [], ["using of memory"]),
    "elapsed seconds": ("t={seconds}.0s rss={mib}MB", [], ["rss"]),
    "date lines": (DATE + "\nMemory: {mib} MB", [], ["Memory"]),
    "what is left": ("{t:%FT%T} available memory: {left} MB", [], ["fall of available memory"]),
    "a limit": ("step {step} mem {gib:.3f}/16.0 GB", [], ["mem"], PER_STEP),
    "picked by name": ("step {step} pool={mib} rss=500MB", IN_MIB + ["--column", "pool"], ["pool"],
                       PER_STEP),
    "picked by a pattern": ("{t:%F %T} <{mib}> 7 rss=500MB\nother", IN_MIB
                            + ["--pattern", "<([0-9]+)>"], ["match"]),
    "a pattern and its unit": ("step {step} a {kib} kB", ["--pattern", "a ([0-9.]+)"], ["match"],
                               PER_STEP),
}


@pytest.mark.parametrize("name", TOOLS | TABLES)
def test_tools_and_tables(name):
    check(*(TOOLS | TABLES)[name])


@pytest.mark.parametrize("name", PRINTED)
def test_printed_lines(name):
    sample, *expected = PRINTED[name]
    check(log(sample, "Loading 3 shards of 512 MB\nModel has 11.2M parameters\n", "Done.\n"),
          *expected)


@pytest.mark.parametrize("form", [
    DATE, "{t:%a %b %e %r EST %Y}", "{t:%a %d %b %Y %r AEDT}", "{t:%a %e %b %T +03 %Y}",
    "{t:%a, %d %b %Y %T +0100}", "{t:%FT%T+00:00}", "{t:%FT%T,123456789+00:00}", "{t:%T}",
    "{epoch}", "{epoch}.123456789", "{t:%D %T}", "{t:%Y%m%d-%T}", "===== " + DATE + " =====",
    "Time: {t:%F %T}", "{t:mer. %d déc. %Y %T CET}", "{t:%Y年 %m月 %d日 水曜日 %T JST}",
    "{t:%F_%H-%M-%S}", "{t:%Y%m%d_%H%M%S}", "# {t:%F %T}", "{t:%d.%m.%Y %T}",
])
def test_each_way_to_write_the_date_between_samples(form):
    check(log(form + "\n PID RSS\n 71 {kib}"), [], ["PID 71"])
    check(log(form + "\n{mib}"), IN_MIB, ["column 1"])


@pytest.mark.parametrize("name, limit", [
    ("free -m -s", 64000 * MIB), ("top", 64000 * MIB), ("docker stats", 16 * GIB),
    ("sar with the cache as used", 64000000 * KIB), ("nvidia-smi", 40 * GIB),
    ("nvidia-smi csv without header or index", 24564 * MIB),
])
def test_a_limit_is_taken_from_the_log(name, limit):
    assert check(*TOOLS[name])["limit_bytes"] == limit


def test_falling_memory_is_full_when_none_is_left():
    series = check(*TABLES["available beside the total"])
    assert series["seconds_to_limit"] == pytest.approx((60000 - 1590) * 6, rel=0.01)


@pytest.mark.parametrize("content, named, settled, names", [
    (log("{mib} MiB\n5000 MiB"), "--subjects 2", ["--subjects", "2"], ["column 1", "column 1 #2"]),
    (log("rss={mib}MB\nrss=5000MB"), "--subjects 2", ["--subjects", "2"], ["rss", "rss #2"]),
    (log(FREE + MEM + "\n" + AUX + AUX_ROW), "--format free or --format ps", ["--format", "ps"],
     ["PID 71"]),
    (log("Mem: 1031000 {mib} 1 2 3 4"), "--unit", IN_MIB, ["used"]),
    (log("{kib} {bytes}"), "--column", ["--column", "1", "--unit", "KiB"], ["column 1"]),
    (log("{gib:.4f}", "run - system/gpu.0.memoryAllocated\n"), "percentage",
     ["--column", "1", "--unit", "1GiB"], ["run - system/gpu.0.memoryAllocated"]),
    (log("a: loss=1.{i}; arena={mib}; tokens={bytes}\nok"), "--pattern",
     ["--pattern", "arena=([0-9]+)"] + IN_MIB, ["match"]),
], ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "")
def test_two_readings_stop_it_and_the_option_named_settles_them(content, named, settled, names):
    assert named in run(content, *MINUTE, status=1).stderr
    check(content, MINUTE + settled, names)


@pytest.mark.parametrize("options, said", [
    (["--pattern", "rss"], "no group"), (["--pattern", "("], "is wrong"),
    (["--pattern", r"(\d+)"], "[0-9]"), (["--format", "htop"], "free top ps"),
])
def test_wrong_options_say_what_is_right(options, said):
    assert said in run("", *options, status=2).stderr


def test_json_lines_may_end_in_blanks():
    check(log('{{"rss_mb": {mib}}} '), MINUTE, ["rss_mb"])


def test_a_size_that_is_left_out_is_named():
    assert "left out 'arena'" in run(log("rss=500MB arena={mib}MB")).stderr


def test_a_falling_column_with_no_name_may_be_free_memory():
    assert "--column" in run(log("64000 MiB, {left} MiB"), status=1).stderr


def test_dmon_without_its_memory_column():
    content = log("0 280 90 {i}", "# gpu pwr sm mem\n# Idx W % %\n")
    assert "-s m" in run(content, status=1).stderr


def test_two_thousand_processes_stay_apart():
    content = "seconds,pid,rss_mib\n" + "".join(
        f"{60 * i},{pid},{100 + 10 * i * (pid == 1999)}\n"
        for i in range(40) for pid in range(2000))
    series = json.loads(run(content).stdout)["series"]
    assert len(series) == 2000
    assert [one["name"] for one in series if one["state"] != "steady"] == ["pid 1999"]


def test_a_run_says_what_it_took_and_what_it_passed_over():
    content, *_ = TOOLS["ps aux | grep"]
    done = run(content + "Killed\n")
    assert done.stderr.splitlines() == [
        "memcreep: warning: standard input: passed over 1 other line, from line 181 on",
        "memcreep: warning: standard input: passed over 60 rows of processes under 8.0 MiB",
        "memcreep: standard input: read as ps; time: the date or time before each row; "
        "subject: 'PID'; memory: 'RSS', in KiB"]
    assert json.loads(done.stdout)["series"][0]["command"] == "python"
    assert "secret" not in done.stdout


def test_a_changed_header_loses_no_row_before_it():
    content = log(lambda s: "Seconds,RSS (MB)\n" * (s.i == 1) + "{seconds},{mib}",
                  "seconds,rss_mb\n")
    check(content, [], ["rss_mb"])


SMI_ROWS = log(SMI_TIME + ".100, {mib} MiB, 24564 MiB\n" + SMI_TIME + ".101, 1000 MiB, 24564 MiB")


@pytest.mark.parametrize("first_line", [
    "2025/12/31 23:29:00.101, 1000 Mi B, 24564 MiB", "2025/12/31 23:29:o0.101, 1000 MiB, 24564 MiB",
    ":00.101, 1000 MiB, 24564 MiB", "24564 MiB", "Memory report,,", "sep=,",
])
def test_a_damaged_first_row_or_a_title_is_no_header_and_is_counted(first_line):
    content = first_line + "\n" + SMI_ROWS
    check(content, [], ["GPU 0", "GPU 1"])
    assert "passed over 1 other line, from line 1 on" in run(content).stderr


@pytest.mark.parametrize("content, said", [
    (log("{mib} MiB", "99o MiB\n"), "from line 1 on"),
    (log("{seconds},{mib},", "seconds,rss_mb,\n0,990,\nSeconds,RSS (MB),\n"), "from line 2 on"),
    (log("{t:%T},{mib}", "time,rss_mb\n23:29:00,九百\n"), "line 2: "),
], ids=["one column", "above another header", "after a time"])
def test_no_row_is_dropped_in_silence(content, said):
    done = run(content)
    assert said in done.stderr
    assert json.loads(done.stdout)["series"][0]["samples"] == 60


def test_a_last_line_that_was_cut_is_not_a_fall():
    done = run(log(" PID RSS\n 71 {kib}", "", " PID RSS\n 71 163"), *MINUTE)
    assert json.loads(done.stdout)["series"][0]["last_bytes"] == 1590 * MIB
    assert "line 122: the file ends" in done.stderr


def test_prometheus_in_any_order_of_keys():
    values = [[60 * i, str(60000 - 10 * i)] for i in range(60)]
    answer = {"data": {"result": [{"values": values, "metric": {
        "pod": "é\"x", "__name__": "node_MemAvailable_megabytes"}}]}}
    check("HTTP/1.1 200 OK\n\n" + json.dumps(answer | {"resultType": "matrix"}), [],
          ['fall of node_MemAvailable_megabytes{pod="é"x"}'])


def test_prometheus_answers_may_follow_one_another_and_a_wrong_pair_has_its_line():
    def answer(pod, gain):
        values = [[60 * i, str((1000 + gain * i) * MIB)] for i in range(60)]
        return json.dumps({"data": {"result": [{"metric": {"pod": pod}, "values": values}]}})

    content = answer("a", 10) + answer("b", 0).replace('"values": [', '"values": [\n[1],\n')
    check(content, [], ['{pod="a"}', '{pod="b"}'])
    assert "line 2: expected a time and a number" in run(content).stderr


# From procps 4.0.2 and sysstat 12.6.1: the series' name, and the last of its four figures.
RECORDED = {
    "free_dated": ("used", 508 * MIB),
    "free_german": ("used", 520920 * KIB),
    "free_human": ("used", 508 * MIB),
    "meminfo": ("fall of MemAvailable", 37772 * KIB),
    "pidstat": ("PID 30774", 94320 * KIB),
    "pidstat_japanese": ("PID 30774", 94320 * KIB),
    "pidstat_one_line": ("PID 30774", 92.1 * MIB),
    "ps_columns": ("PID 30774", 85772 * KIB),
    "ps_u": ("PID 30774", 86208 * KIB),
    "sar": ("kbmemused", 194576 * KIB),
    "sar_german": ("kbmemused", 190 * MIB),
    "status": ("Pid 30774", 84152 * KIB),
    "top": ("PID 30774", 86208 * KIB),
    "top_french": ("PID 30774", 84.2 * MIB),
    "top_grep": ("PID 30774", 86208 * KIB),
    "vmstat": ("fall of free+buff+cache", 0),
    "vmstat_mib": ("fall of free+buff+cache", 0),
}


@pytest.mark.parametrize("file", RECORDED)
def test_what_the_real_tools_wrote(file):
    content = (ROOT / f"tests/fixtures/logs/tools/{file}.log").read_text()
    [series] = json.loads(run(content, *IN_MIB * (file == "vmstat_mib")).stdout)["series"]
    name, last_bytes = RECORDED[file]
    assert (series["name"], series["samples"], series["duration_seconds"]) == (name, 4, 3)
    assert series["last_bytes"] == round(last_bytes)
    assert ("axis" in series) == (file in ("free_human", "top_grep", "vmstat_mib"))
    if name.startswith("fall of free"):
        left = 23569 * MIB + 175 * MIB if "mib" in file else (24135556 + 5828 + 344624) * KIB
        assert series["limit_bytes"] == left
