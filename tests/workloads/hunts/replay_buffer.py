"""NOT a leak: an RL replay buffer, deque(maxlen=...), fills for about 70 s and then stays full.
--fixed starts full.
"""
import collections
import random
import sys
import time

import numpy as np

FIXED = "--fixed" in sys.argv
CAPACITY = 10000


class Agent:
    def __init__(self):
        self.replay = collections.deque(maxlen=CAPACITY)

    def remember(self, obs, action, reward):
        self.replay.append((obs, action, reward))  # site: keep


def observe(step):
    return np.full((4, 84, 84), step % 255, np.uint8)  # site: leak


agent, end, step = Agent(), time.time() + 300, 0
for _ in range(CAPACITY if FIXED else 0):
    agent.remember(observe(0), 0, 0.0)
print("ready", flush=True)
while time.time() < end:
    for _ in range(8):
        step += 1
        agent.remember(observe(step), step % 4, random.random())
    np.stack([t[0] for t in random.sample(agent.replay, 8)]).mean()
    time.sleep(0.055)
