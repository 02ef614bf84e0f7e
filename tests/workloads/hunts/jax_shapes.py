"""A jitted function meets a new sequence length at every step, and each executable is cached.

After https://github.com/jax-ml/jax/issues/2072. --fixed pads to one length. Needs jax.
"""
import sys

import jax
import jax.numpy as jnp
import numpy as np
from pacing import run_paced

FIXED = "--fixed" in sys.argv


@jax.jit
def score(x):
    return jnp.tanh(x * 2).sum()


def step(n):
    tokens = np.ones(4096 if FIXED else 16 + n, np.float32)
    return float(score(tokens))  # site: leak


run_paced(step, 0.45)
