"""Each region's evidence for each class. The logits are its sum over the regions, plus a bias."""

import torch
import torch.nn.functional as F
from einops import einsum
from jaxtyping import Float
from torch import Tensor, nn

Evidence = Float[Tensor, "batch region class"]
HALF_PRESENT = 0.01  # the share of the image at which a region's evidence counts half


def presence(area: Float[Tensor, "*region"]) -> Float[Tensor, "*region"]:
    """Near 0 for a region that holds nothing, and near 1 for any other."""
    return area / (area + HALF_PRESENT)


class RegionEvidence(nn.Module):
    """A region pools the features of its positions, and a small network of its own reads them."""

    def __init__(self, *, regions: int, channels: int, classes: int, hidden: int = 48) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(regions, channels + 1, hidden) / channels**0.5)
        self.second = nn.Parameter(torch.randn(regions, hidden, classes) / 50)
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(
        self,
        features: Float[Tensor, "batch channel y x"],
        assignment: Float[Tensor, "batch position region"],
    ) -> Evidence:
        area = assignment.mean(1).unsqueeze(-1)
        pooled = assignment.mT @ features.flatten(2).mT / (assignment.shape[1] * area + 1e-3)
        hidden = einsum(torch.cat([pooled, area], -1), self.first, "b r c, r c h -> b r h")
        evidence = einsum(F.gelu(hidden), self.second, "b r h, r h k -> b r k")
        # What is added to every class decides nothing, so it is not counted as evidence.
        return presence(area) * (evidence - evidence.mean(-1, keepdim=True))

    def logits(self, evidence: Evidence) -> Float[Tensor, "batch class"]:
        return evidence.sum(1) + self.bias
