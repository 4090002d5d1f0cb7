"""What a student can do to a photograph or to the network, done in PyTorch.

The quoted figures are measured with these, and a test holds the browser's versions equal to them.
"""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from aoc_app.layers.regions.painting import Images, enlarge, paint_over

INK, INK_STRENGTH = (0.45, 0.2, 0.55), 0.85  # the violet of a surgeon's marker
SHOWN_GATE = "high2"  # the one block whose spatial gate is not nearly flat


def blurred(images: Images, passes: int) -> Images:
    line, channels = torch.tensor([0.25, 0.5, 0.25]), images.shape[1]
    kernel = torch.outer(line, line).expand(channels, 1, 3, 3)
    for _ in range(passes):
        images = F.conv2d(F.pad(images, (1, 1, 1, 1), mode="replicate"), kernel, groups=channels)
    return images


def with_detail(images: Images, detail: int) -> Images:
    """Blurred where `detail` is under 0, and sharpened where it is over."""
    if detail <= 0:
        return blurred(images, -detail)
    return (images + detail / 2 * (images - blurred(images, 1))).clamp(0, 1)


def ink_line() -> Bool[Tensor, "y x"]:
    """The mark that the lesson offers, near the bottom edge."""
    mark = torch.zeros(28, 28, dtype=torch.bool)
    mark[22:25, 4:18] = True
    return mark


def inked(images: Images, mark: Bool[Tensor, "y x"]) -> Images:
    return images + INK_STRENGTH * mark * (torch.tensor(INK)[:, None, None] - images)


def without_quarter(
    images: Images, gate: Float[Tensor, "batch y x"], where: Literal["open", "shut"]
) -> Images:
    """Paints over the quarter of the positions at which the gate is most open, or most shut."""
    rank = gate.flatten(1).argsort(1, descending=where == "open").argsort(1)
    cover = (rank < rank.shape[1] // 4).view_as(gate)[:, None].float()
    return paint_over(images, enlarge(cover, images.shape[-1]))


def _forced(how: str, _module: object, _inputs: object, logits: Tensor) -> Tensor:
    if how == "flat":
        return logits.sigmoid().mean((2, 3), keepdim=True).logit().expand_as(logits)
    return torch.full_like(logits, {"open": torch.inf, "shut": -torch.inf}[how])


@torch.no_grad()
def switched(
    model: Any, off: Sequence[str] = (), gating: Mapping[str, Mapping[str, Any]] | None = None
) -> Any:
    """A copy of the model under the switches of `runRegionNetwork`."""
    model = copy.deepcopy(model)
    octave = model.features.octave
    for name, norm in octave.norms.items():
        if name[:-1] in off:
            norm.weight.zero_(), norm.bias.zero_()
    for exchange in {"high_to_low", "low_to_high"} & set(off):
        getattr(octave, exchange).weight.zero_()
    for name, how in (gating or {}).items():
        spatial = octave.gates[name].spatial
        for pooled, key in enumerate(("withoutMean", "withoutMax")):
            spatial.weight[:, pooled] *= not how.get(key)
        if "forced" in how:
            spatial.register_forward_hook(partial(_forced, how["forced"]))
    return model
