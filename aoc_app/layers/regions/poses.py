"""A pose for each position of an image: its colour, contrast, texture and place.

The entries are measured, so each has a name. Learned ones outlined lesions less well.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor, nn

from aoc_app.layers.regions.painting import Images, border_colour

Poses = Float[Tensor, "batch position pose"]
_CENTRE = 0.45  # the spread of the window over which contrast is measured; the image spans -1 to 1
FAINT = 0.1  # keeps a flat image's noise from being raised to full contrast
_ALIGNED = 0.08  # the share of the darkness that the mean picture explains, in aligned images


def entry_names(channels: int) -> tuple[str, ...]:
    colour = ("darkness", "hue 1", "hue 2")[:channels]
    colour += tuple(f"hue {channel}" for channel in range(3, channels))
    return *colour, "contrast", "texture", "radius", "y", "x"


class PositionPoses(nn.Module):
    """`fit` scales every entry to a spread of about 1 on the training images."""

    whitening: Float[Tensor, "channel channel"]
    texture_scale: Float[Tensor, " 2"]  # its mean and spread
    aligned: Bool[Tensor, ""]  # whether the same things lie in the same places, as in X-rays
    place: Float[Tensor, "position 3"]
    centre: Float[Tensor, " position"]

    def __init__(self, *, channels: int, side: int) -> None:
        super().__init__()
        self.side, self.names = side, entry_names(channels)
        line = (torch.arange(side) + 0.5) * 2 / side - 1
        yx = torch.cartesian_prod(line, line)
        place = torch.cat([radius := yx.norm(dim=1, keepdim=True), yx], 1)
        centre = (-radius[:, 0].square() / (2 * _CENTRE**2)).softmax(0)
        self.register_buffer("place", (place - place.mean(0)) / place.std(0), persistent=False)
        self.register_buffer("centre", centre, persistent=False)
        self.register_buffer("whitening", -4 * torch.eye(channels))
        self.register_buffer("texture_scale", torch.tensor([-8.0, 1.5]))
        self.register_buffer("aligned", torch.tensor(False))

    def _pooled(self, maps: Images) -> Float[Tensor, "batch position channel"]:
        return F.adaptive_avg_pool2d(maps, self.side).flatten(2).mT

    def _colour(self, images: Images) -> Float[Tensor, "batch position channel"]:
        """Against the border's, which takes out the skin's tone and the lighting."""
        return self._pooled(images - border_colour(images))

    def _texture(self, images: Images) -> Float[Tensor, "batch position 1"]:
        """The log of the energy that a 3×3 blur removes."""
        grey = images.mean(1, keepdim=True)
        blurred = F.avg_pool2d(F.pad(grey, (1, 1, 1, 1), mode="replicate"), 3, 1)
        return (self._pooled((grey - blurred).square()) + 1e-5).log()

    @torch.no_grad()
    def fit(self, images: Images) -> None:
        colours = self._colour(images).flatten(0, 1)
        variances, axes = torch.linalg.eigh(colours.T.cov().view_as(self.whitening))
        axes = axes * torch.where(axes.sum(0) > 0, -1, 1)  # so that the widest is darkness
        self.whitening.copy_((axes / (variances + 1e-4).sqrt()).flip(1))
        spread, mean = torch.std_mean(self._texture(images))
        self.texture_scale.copy_(torch.stack([mean, spread + 0.1]))
        darkness = self(images)[..., 0]
        picture = darkness.mean(0).view(self.side, self.side)
        # A centred object looks the same after a turn, and the radius already tells where it is.
        lopsided = picture - torch.stack([picture.rot90(turns) for turns in range(4)]).mean(0)
        by_chance = 1 / len(images)
        self.aligned.copy_(lopsided.var() > (_ALIGNED + by_chance) * darkness.var())

    def forward(self, images: Images) -> Poses:
        colour = self._colour(images) @ self.whitening
        darkness = colour[..., :1]
        # Darkness against the image's own, so that a faint lesion is outlined as a dark one is.
        contrast = 2 * darkness / (self.centre @ darkness.square() + FAINT).sqrt()[:, None]
        texture = (self._texture(images) - self.texture_scale[0]) / self.texture_scale[1]
        place = torch.cat([self.place[:, :1], self.aligned * self.place[:, 1:]], 1)
        return torch.cat([colour, contrast, texture, place.expand(len(images), -1, -1)], -1)
