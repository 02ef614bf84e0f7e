"""A shell in tmux, whose screen a test can read."""
import os
import re
import shlex
import subprocess

from support import wait_for


class Terminal:
    def __init__(self, folder):
        self.socket = folder / "tmux"
        self.tmux("-f", os.devnull, "new-session", "-d", "-x", 80, "-y", 24,
                  "env PS1='$ ' LC_ALL=C.UTF-8 bash --norc")
        self.await_screen(r"^\$")

    def tmux(self, *args):
        return subprocess.run(["tmux", "-u", "-S", self.socket, *map(str, args)], check=True,
                              capture_output=True, text=True).stdout

    def run(self, *argv, then=""):
        self.press(f"clear; {shlex.join(map(str, argv))}{then}", "Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def await_screen(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.screen(), re.M | re.S), pattern).string
        finally:
            print(self.screen())
