"""The counts are exact on every hook of every kernel."""
import json
import re

import pytest
from guest import KERNELS, run_guest
from monitoring import Metrics, check_primes, json_lines

pytestmark = pytest.mark.kernels

SKIPPED_FOR = {"fexit": "", "mmap_lock": "fexit", "sys_exit": "fexit,mmap_lock,page_fault_user"}

SLEEPERS = """
    mkdir /dev/pts
    mount -t devpts devpts /dev/pts
    test_listing >sleepers 2>&1 || cat sleepers
"""

# As the unit leaves it where the kernel is too old to know its capabilities.
WITHOUT_BTF = """
    mount -t tmpfs none /sys/kernel/btf
    full-setpriv --bounding-set -all memcreep daemon --interval 300ms --min-span 4s \\
        --min-growth 4M --state-dir /tmp/state 2>log &
    su trainer -c 'exec leaker heap 4 100' &
    await has_metric 'job_growing.* 1'
    scrape >metrics
"""


def counting_script(hooks):
    return "".join(f"""
        export MEMCREEP_SKIP_HOOKS={SKIPPED_FOR[hook]}
        memcreep doctor --json >{hook}.doctor
        memcreep watch --json -- primes 0 >{hook}.0 2>/dev/null
        memcreep watch --json -- primes 1 >{hook}.1 2>expected
    """ for hook in hooks) + """
        unset MEMCREEP_SKIP_HOOKS
        leaker flat 0 60 -b 40 &
        memcreep watch --json --duration 2s $! >memory
        cat /proc/$!/status >status.txt
        kill $!
    """


def check_counts(out, fault_hooks):
    """`fault_hooks` gives, for each hook on the mapping calls, the one on faults."""
    for hook, fault_hook in fault_hooks.items():
        checks = {check["name"]: check for check in json.loads(out[f"{hook}.doctor"])["checks"]}
        assert checks["bpf"]["detail"].startswith(f"mapping calls: {hook}; faults: {fault_hook};")
        check_primes(json.loads(out["expected"]),
                     *(json_lines(out[f"{hook}.{run}"])[-1] for run in (0, 1)))
    anon_bytes = int(out["status.txt"].partition("RssAnon:")[2].split()[0]) * 1024
    assert json_lines(out["memory"])[-1]["memory"]["anon_bytes"] == anon_bytes


@pytest.mark.parametrize("kernel", KERNELS)
def test_counts_are_exact(kernel, tmp_path):
    hooks = {"fexit": "page_fault_user", "mmap_lock": "page_fault_user", "sys_exit": "perf_event"}
    if kernel == "5.10":
        del hooks["mmap_lock"]
    out = run_guest(tmp_path, kernel, SLEEPERS + counting_script(hooks)
                    + WITHOUT_BTF * (kernel == "6.1"), ["primes", "leaker", "../unit/test_listing"])
    check_counts(out, hooks)
    assert "PASSED" in out["sleepers"] and not re.search("FAILED|SKIPPED", out["sleepers"])
    if kernel == "6.1":
        assert Metrics(out["metrics"]).value("job_info", user="trainer", name="leaker") == 1
        warning, = re.findall(".*warning.*", out["log"])
        assert "only /proc is read" in warning and "the kernel has no BTF" in warning
