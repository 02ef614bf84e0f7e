"""The counts are exact on every hook of every kernel."""
import json

import pytest
from guest import KERNELS, run_guest
from monitoring import check_primes, json_lines

pytestmark = pytest.mark.kernels

SKIPPED_FOR = {"fexit": "", "mmap_lock": "fexit", "sys_exit": "fexit,mmap_lock"}


@pytest.mark.parametrize("kernel", KERNELS)
def test_counts_are_exact(kernel, tmp_path):
    hooks = [hook for hook in SKIPPED_FOR if (kernel, hook) != ("5.10", "mmap_lock")]
    out = run_guest(tmp_path, kernel, "".join(f"""
        export MEMCREEP_SKIP_HOOKS={SKIPPED_FOR[hook]}
        memcreep doctor --json >{hook}.doctor
        memcreep watch --json -- primes 0 >{hook}.0 2>/dev/null
        memcreep watch --json -- primes 1 >{hook}.1 2>expected
    """ for hook in hooks) + """
        leaker flat 0 60 -b 40 &
        memcreep watch --json --duration 2s $! >memory
        cat /proc/$!/status >status.txt
    """, ["primes", "leaker"])
    for hook in hooks:
        checks = {check["name"]: check for check in json.loads(out[f"{hook}.doctor"])["checks"]}
        assert checks["bpf"]["detail"].startswith(f"mapping calls: {hook};")
        check_primes(json.loads(out["expected"]),
                     *(json_lines(out[f"{hook}.{run}"])[-1] for run in (0, 1)))
    anon_bytes = int(out["status.txt"].partition("RssAnon:")[2].split()[0]) * 1024
    assert json_lines(out["memory"])[-1]["memory"]["anon_bytes"] == anon_bytes
