"""Trains a ResNet-18 on a dataset as `tuned` trains AOC-Caps, and prints its scores.

python benchmarks/resnet.py [--dataset breastmnist]
"""

import argparse
import copy

import torch
from torch import nn
from torchvision.models import resnet18

from aoc_app import load_dataset
from aoc_app.core.devices import tune_process
from aoc_app.inference.logits import logits_of
from aoc_app.metrics import score
from aoc_app.models.base import Classifier
from aoc_app.runs.create import Request
from aoc_app.training import learner
from aoc_app.training.epochs import Epochs
from aoc_app.training.team import join_team


class ResNet18(Classifier):
    """With MedMNIST's stem for small images: 3x3, stride 1, and no pooling."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.net = resnet18(num_classes=classes)
        self.net.conv1 = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
        self.net.maxpool = nn.Identity()
        self.to(memory_format=torch.channels_last)

    def classify(self, images, trace, change):
        return self.net(2 * images - 1).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", default="breastmnist")
    name = parser.parse_args().dataset
    tune_process()
    data, record = load_dataset(name), Request(name, learning_rate=1e-3).record()
    names = data.info.class_names
    learner.new_model = lambda _: ResNet18(data.info.channels, len(names))
    with join_team("auto") as team:
        epochs, lowest = Epochs(learner.Learner(record, team), data, lambda _: False), torch.inf
        for epoch in range(1, record.training.epochs + 1):
            if (loss := epochs.run(epoch)["val_loss"]) < lowest:
                lowest, best = loss, copy.deepcopy(epochs.learner.average)
    for split in ("val", "test"):
        found = score(logits_of(best, data[split].images), data.labels[split], names, official=True)
        print(f"{split}: accuracy {found['accuracy']:.3f}, AUC {found['auc']:.3f}")


if __name__ == "__main__":
    main()
