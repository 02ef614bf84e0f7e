"""Runs each cmocka program, plain and under ASan and UBSan."""
import os
import pathlib
import subprocess

import pytest
from support import BUILD, ROOT

NAMES = sorted(source.stem for source in pathlib.Path(__file__).parent.glob("test_*.c"))


def run(program, **variables):
    done = subprocess.run([program], cwd=ROOT, env={**os.environ, **variables}, capture_output=True,
                          timeout=900)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


@pytest.mark.parametrize("build", [BUILD, BUILD / "asan"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", NAMES)
def test_unit(name, build):
    run(build / "tests/unit" / name)


@pytest.mark.long
def test_false_alarms_in_200000_simulated_hours():
    run(BUILD / "tests/unit/test_detector", SIMULATED_JOBS="20000")
