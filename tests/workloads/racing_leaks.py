"""Leaks that are hard to read while they run. Give `replaced` or `frames`; each lasts 30 s."""
import sys
import time

pair, state, rows = (b"", 0), {"text": ""}, []


def replaced():
    """Each container is made anew, at one of two addresses that take turns."""
    global pair, state, rows
    pair = (pair[0] + bytes(100000), pair[1])  # site: pair
    state = {"text": state["text"] + "x" * 100000}  # site: state
    rows = rows + [bytes(100000)]  # site: rows
    time.sleep(0.05)


class Model:
    def __init__(self):
        self.outputs = []

    def step(self):
        size = 300
        self.outputs.append(bytes(size))  # site: outputs
        time.sleep(0.0002)


# A library's call that takes over the frame of step(), with the model where `size` was.
library = {}
exec(compile("def hook(count, model):\n for _ in range(count): pass",
             "/usr/lib/python3/dist-packages/hooks.py", "exec"), library)


def main(word):
    models, end = [Model()], time.monotonic() + 30
    print("ready", flush=True)
    while time.monotonic() < end:
        if word == "replaced":
            replaced()
        else:
            models[0].step()
            library["hook"](1500, models[0])


main(sys.argv[1])
