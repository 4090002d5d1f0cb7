"""Run as two processes by test_gpu_faults.py. The second fails in its second step."""

import os
import sys
from itertools import count

from aoc_app.cli import main
from aoc_app.training.learner import Learner

steps, step = count(), Learner.step


def failing(*arguments):
    if next(steps) == 1:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return step(*arguments)


if os.environ["RANK"] == "1":
    Learner.step = failing
sys.argv = ["aoc-caps", "train", "--resume", sys.argv[1], "--device", "cpu"]
main()
