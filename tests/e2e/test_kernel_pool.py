"""The probes for a GPU pool's errors, on older kernels."""
import pytest
from guest import KERNELS, run_guest
from monitoring import json_lines
from support import BUILD

pytestmark = pytest.mark.kernels

SCRIPT = """
load_uvm 570
memcreep watch --json --interval 300ms -- sh -c 'echo $$ >pid
    LD_PRELOAD="/libc10.so /libc10_cuda.so" exec uvm_client 570 open /dev/nvidia-uvm init \
        create /tmp/ready await /tmp/never' >lines &
await test -e /tmp/ready
is_seen() { kill -USR1 $(cat pid); grep -q asked_bytes lines; }
await is_seen
# The summary is taken from before the exit, which can be any of the last 32 samples.
is_settled() { [ $(grep -c 'layout that is not known' lines) -gt 32 ]; }
await is_settled
kill -USR2 $(cat pid)
wait
"""


@pytest.mark.parametrize("kernel", KERNELS)
def test_error_and_death_are_recorded(kernel, tmp_path):
    library = BUILD / "tests/fakes/libc10.so"
    out = run_guest(tmp_path, kernel, SCRIPT, ["uvm_client"],
                    {"libc10.so": library, "libc10_cuda.so": library})
    summary = json_lines(out["lines"])[-1]
    expected = {"asked_bytes": 3000, "allocated_bytes": 1000, "reserved_bytes": 2000,
                "device": "cuda:1", "line": None, "fate": "died"}
    assert {key: summary["gpu_oom"][key] for key in expected} == expected
    assert "layout that is not known" in summary["pool_unknown"]
