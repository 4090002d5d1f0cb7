"""Run by torchrun from test_training.py. It compares the team with one process, and leaves the
given run stopped after its first epoch."""

import json
import shutil
import sys
import weakref
from contextlib import suppress
from pathlib import Path

import torch

from aoc_app import load_dataset, load_run
from aoc_app.runs.status import STOP
from aoc_app.training.epochs import Epochs, Stopped
from aoc_app.training.learner import Learner
from aoc_app.training.loop import train
from aoc_app.training.team import Team, join_team

folder, out = map(Path, sys.argv[1:])
record = load_run(folder).record


def gradient_and_validation(team):
    learner = Learner(record, team)
    learner.model.eval()  # batch norm held fixed
    learner.bfloat16 = False
    epochs = Epochs(learner, load_dataset(record.data.source), lambda _: False)
    learner.backprop(*next(epochs.batches(1)), torch.tensor(0.0))
    return torch.cat(
        [p.grad.flatten() for p in learner.model.parameters()]
    ), epochs.validation_logits()


with join_team("cpu") as team:
    group = weakref.ref(torch.distributed.group.WORLD)
    together, alone = gradient_and_validation(team), gradient_and_validation(Team(team.device))
    errors = [((a - b).norm() / b.norm()).item() for a, b in zip(together, alone, strict=True)]
    unbroken = train(shutil.copytree(folder, out.parent / "copy") if team.leads else None, team)
    with suppress(Stopped):
        train(folder if team.leads else None, team, lambda _, row: row and (folder / STOP).touch())
    if team.leads:
        found = {
            "gradient error": errors[0],
            "validation error": errors[1],
            "unbroken weights": unbroken.digest,
        }
        out.write_text(json.dumps(found), encoding="utf-8")
assert group() is None, "the group's threads outlive the team, and can abort the exit"
