"""Runs each cmocka program, plain and under ASan and UBSan."""
import pathlib
import subprocess

import pytest
from support import BUILD, ROOT

NAMES = sorted(source.stem for source in pathlib.Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("build", [BUILD, BUILD / "asan"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", NAMES)
def test_unit(name, build):
    done = subprocess.run([build / "tests/unit" / name], cwd=ROOT, capture_output=True, timeout=500)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
