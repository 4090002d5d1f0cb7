"""A run of a timm model, whose weights were first learned on other images."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aoc_app.inference.kinds.weights import Weights

if TYPE_CHECKING:
    from aoc_app.models.base import Classifier
    from aoc_app.runs.record import Pretraining


class PretrainedWeights(Weights):
    @property
    def pretraining(self) -> Pretraining:
        assert self.record.pretrained
        return self.record.pretrained

    def new_model(self, **options: Any) -> Classifier:
        blocks = self.pretraining.blocks
        return super().new_model(input_size=self.input_size, blocks=blocks, **options)

    @property
    def input_size(self) -> int:
        return self.pretraining.input_size

    @property
    def architecture(self) -> str:
        return f"{super().architecture}{self.input_size}{self.pretraining.blocks or ''}"

    @property
    def notes(self) -> list[str]:
        return [f"Pretrained on other images, and given these at {self.input_size} pixels."]

    @property
    def notes_as_teacher(self) -> list[str]:
        return ["It was pretrained on other images."]

    @property
    def changes(self) -> list[str]:
        size, file = f"input size {self.input_size}", self.pretraining.weights
        found = [size, f"weights {file}"] if file else [size]
        if blocks := self.pretraining.blocks:
            found.append(f"tokens of blocks {' '.join(map(str, blocks))}")
        return found


KIND = PretrainedWeights
