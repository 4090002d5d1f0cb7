"""The variants, by name. Listing them does not load torch."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from aoc_app.core.errors import UserError
from aoc_app.core.settings import ModelSettings, check_size

if TYPE_CHECKING:
    from aoc_app.models.base import Classifier


@dataclass(frozen=True)
class Variant:
    summary: str
    architecture: str  # "module:Class", within this package
    options: dict[str, Any] = field(default_factory=dict)
    routing: Literal["em", "dynamic"] = "em"
    attention: bool = True


VARIANTS = {
    "aoc-caps": Variant("The paper's model: octaves, CBAM and EM routing.", "aoc_caps:AocCaps"),
    "aoc-caps-dynamic": Variant(
        "Vector capsules and dynamic routing in place of EM.",
        "aoc_caps:AocCapsDynamic",
        routing="dynamic",
    ),
    "aoc-caps-avg-pool": Variant(
        "Average pooling in place of max pooling.", "aoc_caps:AocCaps", {"max_pool": False}
    ),
    "aoc-caps-no-attention": Variant(
        "No CBAM gates.", "aoc_caps:AocCaps", {"attention": False}, attention=False
    ),
}


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise UserError(f"There is no variant '{name}'. Choose from: {', '.join(VARIANTS)}.")
    return VARIANTS[name]


def build_model(
    variant: str, in_channels: int, num_classes: int, *, image_size: int = 28, **settings: Any
) -> Classifier:
    """A new model from float images in [0, 1] to logits.

    The settings are `iterations`, `alpha` and `cbam_kernel`.
    """
    entry = find_variant(variant)
    known = [setting.name for setting in fields(ModelSettings)]
    if unknown := sorted(settings.keys() - set(known)):
        raise UserError(f"There is no setting '{unknown[0]}'. Choose from: {', '.join(known)}.")
    check_size(image_size)
    return resolve_name(f"{__package__}.{entry.architecture}")(
        in_channels=in_channels,
        num_classes=num_classes,
        image_size=image_size,
        settings=ModelSettings(**settings),
        **entry.options,
    )
