"""A list of some framework's tensors grows. Others have sizes that are known, and stay."""
import importlib
import sys

import numpy as np
from pacing import run_paced

NAME, FIXED = sys.argv[1], "--fixed" in sys.argv
framework = importlib.import_module(NAME)
if NAME == "mindspore":
    framework.set_context(device_target="CPU")
elif NAME == "paddle":
    framework.set_device("cpu")
convert = getattr(framework, {"mindspore": "Tensor", "paddle": "to_tensor", "jax.numpy": "array",
                              "tensorflow": "constant"}.get(NAME, "tensor"))


def computed(count, dtype="float32"):
    return convert(np.ones(count, dtype)) * 2


floats = [computed(1001 + 997 * (i % 20)) for i in range(300)]
integers = [computed(30011, "int32") for _ in range(30)]
one_large = computed(3000017)
repeated = [computed(500009)] * 50
outputs = []


def step(_):
    logits = computed(25013)
    if not FIXED:
        outputs.append(logits)  # site: keep


run_paced(step, 0.05)
