"""How to run `memcreep explain` and its peers on a running job, and which lines each blames."""
import collections
import json
import os
import pathlib
import platform
import re
import shutil
import subprocess
import sys
from typing import Protocol

from rig import MEMCREEP

# Prints each stack of the memory that was never freed, after its bytes.
READ_MEMRAY = """
import json, sys, memray
print(json.dumps([[record.size, record.stack_trace()] for record in
                  memray.FileReader(sys.argv[1]).get_leaked_allocation_records()]))
"""


class Finder(Protocol):
    def command(self, pid: int) -> list[str]: ...

    def blamed_lines(self, output: str, script: pathlib.Path) -> list[int]:
        """The script's lines that it puts first."""


class Explain:
    def __init__(self, *flags: str) -> None:
        self.flags = flags

    def command(self, pid: int) -> list[str]:
        return [MEMCREEP, "explain", "--json", *self.flags, str(pid)]

    def blamed_lines(self, output: str, script: pathlib.Path) -> list[int]:
        """The first site, and the line that stores into the first holder."""
        answer = json.loads(output)
        places = answer["sites"][:1] + [holder["kept_at"] for holder in answer["holders"][:1]]
        return [place["line"] if place["file"] == str(script) else 0 for place in places if place]


class Nothing:
    """Takes as long as explain's early answer. What it seems to cost is the benchmark's error."""

    def command(self, pid: int) -> list[str]:
        return ["sleep", "8"]

    def blamed_lines(self, output: str, script: pathlib.Path) -> list[int]:
        return []


class Memray:
    def __init__(self, environment: pathlib.Path, folder: pathlib.Path, seconds: int) -> None:
        self.file = folder / "memray.bin"
        self.seconds = seconds
        # A job can be attached to only if it can import memray.
        os.environ["PYTHONPATH"] = str(next(environment.glob("lib/*/site-packages")))

    def command(self, pid: int) -> list[str]:
        """memray returns once it has attached, and the job itself writes the file."""
        return ["sh", "-c", f'"$@" && sleep {self.seconds}.5', "sh", sys.executable, "-m", "memray",
                "attach", "--aggregate", "--force", "--output", str(self.file),
                "--duration", str(self.seconds), str(pid)]

    def blamed_lines(self, output: str, script: pathlib.Path) -> list[int]:
        """The line with the most bytes that were not freed. Each stack counts at its innermost."""
        by_line: collections.Counter[int] = collections.Counter()
        for size, stack in json.loads(
                subprocess.check_output([sys.executable, "-c", READ_MEMRAY, self.file])):
            by_line[next((line for _, file, line in stack if file == str(script)), 0)] += size
        return [line for line, _ in by_line.most_common(1)]


class Memleak:
    def __init__(self, folder: pathlib.Path, seconds: int) -> None:
        self.seconds = seconds
        if pathlib.Path(f"/lib/modules/{platform.release()}/build").exists():
            return
        # It compiles its probes as it starts, for which another kernel's headers will do.
        modules = max(pathlib.Path("/lib/modules").glob("*/build")).parent
        (folder / "headers").mkdir()
        for part in "source", "build":
            subprocess.run(["cp", "-asn", f"{(modules / part).resolve()}/.", folder / "headers"],
                           check=True)
        os.environ["BCC_KERNEL_SOURCE"] = str(folder / "headers")

    def command(self, pid: int) -> list[str]:
        return [shutil.which("memleak-bpfcc") or "memleak", "-p", str(pid), str(self.seconds), "1"]

    def blamed_lines(self, output: str, script: pathlib.Path) -> list[int]:
        """Any that it names, or 0 for stacks with none."""
        lines = re.findall(rf"{re.escape(script.name)}:(\d+)", output)
        return list(map(int, lines)) or [0] * ("allocations from stack" in output)
