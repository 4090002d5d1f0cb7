"""The photographs and figures of these chapters, which `benchmarks/regions/lesson.py` stores.

They are stored so that the lesson needs no dataset. All are of DermaMNIST's validation split.
"""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aoc_app.analysis.regions.measures import dice
from aoc_app.core.arrays import Labels, PixelStack
from aoc_app.data.dataset import Masks
from aoc_app.layers.regions.painting import Images, as_grid, enlarge
from aoc_app.lesson.skin import edits

STORED = Path(__file__).with_name("measured.json")
CREDIT = (
    "Photographs: HAM10000 (Tschandl et al.), by way of a reconstruction of DermaMNIST "
    "(Yang et al.), CC BY-NC 4.0. They and the weights are for non-commercial use."
)
IN_README = 286
MELANOMA = 4
MOST_DETAIL = 4  # the slider's two ends


def stored() -> dict[str, Any]:
    return json.loads(STORED.read_text(encoding="utf-8"))


def as_images(pixels: PixelStack) -> Images:
    return torch.tensor(np.asarray(pixels)).permute(0, 3, 1, 2) / 255


def choose_photographs(pixels: PixelStack, labels: Labels) -> list[dict[str, Any]]:
    """The README's, and then the first of each class, whatever the network makes of it."""
    rows = [IN_README, *np.unique(labels, return_index=True)[1].tolist()]
    return [
        {
            "row": row,
            "label": int(labels[row]),
            "pixels": base64.b64encode(pixels[row].tobytes()).decode(),
        }
        for row in rows
    ]


def stored_photographs() -> PixelStack:
    texts = [photograph["pixels"] for photograph in stored()["photographs"]]
    return np.stack(
        [np.frombuffer(base64.b64decode(t), np.uint8).reshape(28, 28, 3) for t in texts]
    )


@torch.no_grad()
def multiplications(model: Any) -> dict[str, int]:
    """Of the AOC layer's convolutions, and of the same ones on the high branch's grid."""
    counted = edits.switched(model)
    octave, sizes = counted.features.octave, []
    for conv in octave.children():
        if isinstance(conv, nn.Conv2d):
            conv.register_forward_hook(
                lambda conv, _, out: sizes.append((conv.weight.numel(), out[0, 0].numel()))
            )
    counted(torch.zeros(1, 3, 28, 28))
    weights, positions = np.array(sizes).T
    return {"octave": int(weights @ positions), "full": int(weights.sum() * positions.max())}


class Validation:
    """Each method measures what one step quotes."""

    @torch.no_grad()
    def __init__(self, model: Any, pixels: PixelStack, labels: Labels) -> None:
        self.model, self.images, self.labels = model, as_images(pixels), torch.tensor(labels)
        self.trace = model.trace(self.images)

    def _scored(self, logits: Tensor) -> dict[str, float]:
        answers = logits.argmax(1)
        return {
            "accuracy": (answers == self.labels).float().mean().item(),
            "changed": (answers != self.trace.logits.argmax(1)).float().mean().item(),
            "melanomas": int((answers == MELANOMA).sum()),
        }

    def plain(self) -> dict[str, float]:
        return self._scored(self.trace.logits) | {"images": len(self.images)}

    @torch.no_grad()
    def detail(self, detail: int) -> dict[str, float]:
        """With the median change of each branch's maps, as a share of their size."""
        trace = self.model.trace(edits.with_detail(self.images, detail))
        found = self._scored(trace.logits)
        for name, branch in self.trace.branches.items():
            before, after = branch.features.flatten(1), trace.branches[name].features.flatten(1)
            found[name] = ((after - before).norm(dim=1) / before.norm(dim=1)).median().item()
        return found

    @torch.no_grad()
    def without(self, part: str) -> dict[str, float]:
        return self._scored(edits.switched(self.model, off=[part])(self.images))

    @torch.no_grad()
    def forced(self, how: str) -> dict[str, float]:
        gating = {name: {"forced": how} for name in self.trace.branches}
        return self._scored(edits.switched(self.model, gating=gating)(self.images))

    @torch.no_grad()
    def painted(self, where: Any) -> dict[str, float]:
        gate = self.trace.branches[edits.SHOWN_GATE].spatial_attention
        return self._scored(self.model(edits.without_quarter(self.images, gate, where)))

    @torch.no_grad()
    def ink(self) -> dict[str, float]:
        return self._scored(self.model(edits.inked(self.images, edits.ink_line())))

    def gates(self) -> dict[str, dict[str, float]]:
        """The least and the most of each spatial gate, as medians over the images."""
        gates = {name: b.spatial_attention.flatten(1) for name, b in self.trace.branches.items()}
        return {
            name: {"least": gate.amin(1).median().item(), "most": gate.amax(1).median().item()}
            for name, gate in gates.items()
        }

    def gate_on_lesion(self, masks: Masks) -> float:
        """The share of images whose shown gate is lower inside the lesion's mask than outside."""
        gate = enlarge(self.trace.branches[edits.SHOWN_GATE].spatial_attention[:, None], 28)
        pairs = [(g, m) for g, m in zip(gate[:, 0].numpy(), masks, strict=True) if 0 < m.mean() < 1]
        return float(np.mean([g[m].mean() < g[~m].mean() for g, m in pairs]))

    def dice_by_round(self, masks: Masks) -> list[float]:
        rounds = self.trace.routing["regions"].assignment[:, :, 0].unbind(1)
        found = [dice(enlarge(as_grid(one), 28).numpy(), masks) for one in rounds]
        return [one.value for one in found if one]

    def without_masks(self) -> dict[str, Any]:
        parts = "high", "low", "high_to_low", "low_to_high"
        return {
            "plain": self.plain(),
            "blurred": self.detail(-MOST_DETAIL),
            "sharpened": self.detail(MOST_DETAIL),
            "without": {part: self.without(part) for part in parts},
            "forced": {how: self.forced(how) for how in ("flat", "open", "shut")},
            "painted": {where: self.painted(where) for where in ("open", "shut")},
            "ink": self.ink(),
            "gates": self.gates(),
        }
