"""MindSpore: LeNet's gradient function and step function are built anew in every step."""
import sys

import mindspore
import numpy as np
from mindspore import nn, ops
from pacing import run_paced

FIXED = "--fixed" in sys.argv
mindspore.set_context(mode=mindspore.PYNATIVE_MODE, device_target="CPU")

net = nn.SequentialCell(
    nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2),
    nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten(),
    nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10))
criterion = nn.CrossEntropyLoss()
optimizer = nn.SGD(net.trainable_params(), 0.01)


def build():
    def forward(images, labels):
        return criterion(net(images), labels)

    loss_and_gradients = ops.value_and_grad(forward, None, optimizer.parameters)

    def train(images, labels):
        loss, gradients = loss_and_gradients(images, labels)
        return ops.depend(loss, optimizer(gradients))
    return mindspore.ms_function(train)


built_once = build()


def step(_):
    images = mindspore.Tensor(np.random.rand(32, 1, 32, 32), mindspore.float32)
    labels = mindspore.Tensor(np.random.randint(0, 10, 32), mindspore.int32)
    train = built_once if FIXED else build()
    train(images, labels).asnumpy()  # site: leak


run_paced(step, 1)
