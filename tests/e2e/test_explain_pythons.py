"""Stacks, holders and structure offsets on each CPython. `make test-pythons` installs them."""
import os
import pathlib
import subprocess

import pytest
from explaining import check_holders, check_other_holders, check_stacks
from support import ROOT, needs_root

pytestmark = [needs_root, pytest.mark.pythons]

FOLDERS = [pathlib.Path(folder) for folder in os.environ.get("MEMCREEP_PYTHONS", "").split()]


@pytest.fixture(params=FOLDERS or [None], ids=lambda folder: folder and folder.name)
def folder(request):
    assert request.param, "run these with make test-pythons"
    return request.param


def compile_against(folder, *args):
    headers = next(folder.glob("include/python3.*"))
    subprocess.run(["cc", "-w", "-I", headers, "-idirafter", headers / "internal",
                    "-I", ROOT / "user", *args], check=True)


def test_stacks(spawn, folder):
    check_stacks(spawn, folder / "bin/python3")


def test_holders(spawn, folder):
    check_holders(spawn, folder / "bin/python3")


def test_other_holders(spawn, folder):
    check_other_holders(spawn, folder / "bin/python3")


def embedding(folder, library, tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <Python.h>\n"
        "int main(int argc, char **argv) {\n"
        f'    setenv("PYTHONHOME", "{folder}", 1);\n'
        "    wchar_t *words[argc];\n"
        "    for (int i = 0; i < argc; i++)\n"
        "        words[i] = Py_DecodeLocale(argv[i], NULL);\n"
        "    return Py_Main(argc, words);\n"
        "}\n")
    compile_against(folder, tmp_path / "main.c", library, f"-Wl,-rpath,{folder}/lib",
                    "-o", tmp_path / "embedding")
    return tmp_path / "embedding"


def test_frozen_holders_and_stacks_in_libpython(spawn, folder, tmp_path):
    """conda-forge's 3.15 has no libpython, so there it is the executable again."""
    library = next(folder.glob("lib/libpython3.*.so"), None)
    python = embedding(folder, library, tmp_path) if library else folder / "bin/python3"
    check_stacks(spawn, python)
    check_holders(spawn, python, "freeze")


def test_offsets_agree_with_the_headers(folder, tmp_path):
    compile_against(folder, "-x", "c", ROOT / "tests/e2e/python_layout.inc",
                    ROOT / "user/explain/python/layout.c", "-o", tmp_path / "check")
    done = subprocess.run([tmp_path / "check"], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("", 0)
