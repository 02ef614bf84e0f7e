"""Model.fit on a small ResNet, with a DataLoader that has no workers. Paddle 2.1.0 leaks."""
import numpy as np
import paddle
from pacing import run_paced
from paddle import nn
from paddle.vision.models.resnet import BasicBlock

paddle.set_device("cpu")


class Images(paddle.io.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return np.random.rand(3, 16, 16).astype("float32"), np.array([index])


loader = paddle.io.DataLoader(Images(), batch_size=2, num_workers=0, use_buffer_reader=True,
                              use_shared_memory=False)
model = paddle.Model(nn.Sequential(nn.Conv2D(3, 8, 3), BasicBlock(8, 8), nn.AdaptiveAvgPool2D(1),
                                   nn.Flatten(), nn.Linear(8, 4)))
model.prepare(paddle.optimizer.SGD(0.001, parameters=model.parameters()), nn.CrossEntropyLoss())


def epoch(_):
    model.fit(loader, epochs=1, verbose=0)  # site: leak


run_paced(epoch, 0.1)
