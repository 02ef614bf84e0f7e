"""Holds tensors, graphs, arrays and buffers that do not grow. It prints "ready" and then, as JSON,
what each global should come to by the libraries' own figures. Give the group: tensors, graphs or
arrays.
"""
import array
import ctypes
import io
import json
import sys
import time
import types
import warnings

import numpy as np
import torch
from torch import nn

warnings.simplefilter("ignore")
MIB = 2**20


def storage(tensor):
    if hasattr(tensor, "untyped_storage"):
        return tensor.untyped_storage()
    return tensor.storage().untyped()


def storage_bytes(tensors):
    return sum({storage(each).data_ptr(): storage(each).nbytes() for each in tensors}.values())


def pretend_on_gpu(tensor, index):
    """Writes a device into the storage, three words after its data pointer. It is never used."""
    words = (ctypes.c_uint64 * 8).from_address(storage(tensor)._cdata)
    at = list(words).index(tensor.data_ptr())
    ctypes.c_uint16.from_address(ctypes.addressof(words) + 8 * (at + 3)).value = index << 8 | 1
    return tensor


def tensors():
    kinds = [torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.complex64, torch.bool]
    mixed = [torch.zeros(300, 1001, dtype=kind) for kind in kinds]
    mixed += [torch.zeros(2, 3, 4, 5, 6, 7, 8), torch.zeros(()), torch.zeros(0)]
    views = [base[i, :3] for base in (torch.ones(9, 70000), torch.ones(9, 30000)) for i in range(9)]
    source = np.zeros(3 * MIB, np.uint8)
    overlapping = [torch.from_numpy(source[:2 * MIB]), torch.from_numpy(source[MIB:])]
    model = nn.Sequential(nn.Linear(700, 600), nn.Linear(600, 5))
    model(torch.ones(1, 700)).sum().backward()
    weights = storage_bytes([*model.parameters(), *(each.grad for each in model.parameters())])
    devices = {"a": pretend_on_gpu(torch.ones(MIB), 0),
               "b": pretend_on_gpu(torch.ones(MIB // 2), 3),
               "c": torch.ones(1000), "d": torch.empty(10**9, device="meta")}
    untouched = [torch.empty(64 * MIB, dtype=torch.uint8) for _ in range(2)]
    return {
        "mixed": (mixed, {"data": {"cpu": storage_bytes(mixed)}}),
        "views": (views, {"data": {"cpu": storage_bytes(views)}, "viewed_bytes": 18 * 12,
                          "holding": "views"}),
        "overlapping": (overlapping, {"data": {"cpu": 3 * MIB}}),
        "model": (model, {"data": {"cpu": weights}, "weight_bytes": weights, "holding": "weights"}),
        "devices": (devices, {"data": {"cpu": 4000, "cuda:0": 4 * MIB, "cuda:3": 2 * MIB}}),
        "untouched": (untouched, {"data": {"cpu": 128 * MIB},
                                  "untouched": [each.data_ptr() for each in untouched]}),
    }


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x * 3, x * 4)
        return x * 2


def saved_by(node):
    for name in dir(node):
        if name.startswith("_saved_") or name == "saved_tensors":
            try:
                value = getattr(node, name)
            except RuntimeError:  # Freed by backward()
                continue
            yield from (each for each in (value if isinstance(value, tuple) else [value])
                        if isinstance(each, torch.Tensor))


def graph(root, weights):
    nodes, pending = set(), [root.grad_fn]
    while pending:
        if (node := pending.pop()) is not None and node not in nodes:
            nodes.add(node)
            pending += [each for each, _ in node.next_functions]
    known = {storage(each).data_ptr() for each in weights}
    saved = [each for node in nodes for each in saved_by(node)
             if storage(each).data_ptr() not in known]
    return root, {"data": {"cpu": storage_bytes([root, *saved])}, "graph_nodes": len(nodes),
                  "holding": "graph"}


def graphs():
    cnn = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2),
                        nn.Conv2d(8, 8, 3), nn.Tanh())
    encoder = nn.TransformerEncoderLayer(64, 4, 256, dropout=0.0)
    scale = nn.Parameter(torch.ones(1000))
    weights = [*cnn.parameters(), *encoder.parameters(), scale]
    total = 0
    for _ in range(1500):
        loss = (scale * torch.ones(1000)).sum()
        loss.backward()
        total = total + loss
    return {
        "convolved": graph(cnn(torch.ones(16, 3, 64, 64)).sum(), weights),
        "encoded": graph(encoder(torch.ones(64, 16, 64)).sum(), weights),
        "custom": graph(Twice.apply(scale.expand(500, 1000)).sum(), weights),
        "indexed": graph(scale[torch.zeros(400000, dtype=torch.long)].sum(), weights),
        "after_backward": graph(total, weights),
        "small": (weights, None),
    }


def arrays():
    kinds = ["f2", "f8", "i4", "c16", "?", "U5", "M8[s]", [("a", "f4"), ("b", "i8")]]
    mixed = [np.zeros((300, 211), kind) for kind in kinds] + [np.zeros(()), np.zeros((0, 3))]
    bases = [np.zeros((1000, 500)), torch.zeros(700000).numpy(), np.frombuffer(bytes(3 * MIB))]
    views = [base[i:i + 1].T for base in bases for i in range(3)]
    buffers = [bytes(MIB), bytearray(2 * MIB), array.array("d", bytes(4 * MIB)),
               memoryview(bytes(8 * MIB))[:5], "é" * MIB, "→" * MIB]
    rows = types.SimpleNamespace(_rows=list(np.zeros((60000, 100))))
    stream = io.BytesIO(bytes(5 * MIB))
    return {
        "mixed": (mixed, {"data": {"cpu": sum(each.nbytes for each in mixed)}}),
        "views": (views, {"data": {"cpu": sum(base.nbytes for base in bases)}, "holding": "views"}),
        "buffers": (buffers, {"data": {"cpu": 18 * MIB}}),
        "rows": (rows, {"data": {"cpu": 48000000}}),
        "stream": (stream, {"data": {"cpu": 5 * MIB}}),
    }


def hold(group):
    held = group()
    globals().update({name: value for name, (value, _) in held.items()})
    return json.dumps({name: figures for name, (_, figures) in held.items() if figures})


if __name__ == "__main__":
    print("ready", hold(globals()[sys.argv[1]]), sep="\n", flush=True)
    time.sleep(300)
