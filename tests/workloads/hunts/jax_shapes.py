"""A jitted function meets a new sequence length at every step, and each executable is cached.

After https://github.com/jax-ml/jax/issues/2072. --fixed pads to one length. Needs jax.
"""
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

FIXED = "--fixed" in sys.argv


@jax.jit
def score(x):
    return jnp.tanh(x * 2).sum()


def step(n):
    tokens = np.ones(4096 if FIXED else 16 + n, np.float32)
    return float(score(tokens))  # site: leak


def rss():
    with open("/proc/self/statm") as f:
        return int(f.read().split()[1]) * 4096


def main():
    end = time.monotonic() + 300
    n = 0
    while time.monotonic() < end and rss() < 1800 << 20:
        began = time.monotonic()
        step(n)
        n += 1
        if n == 10:
            print("ready", flush=True)
        busy = time.monotonic() - began
        time.sleep(max(0.45 - busy, 0.005))


if __name__ == "__main__":
    main()
