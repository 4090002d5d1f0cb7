"""The variants, by name. Listing them does not load torch."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from aoc_app.core.checks import check_name, whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import check_size
from aoc_app.layers.routing.registry import ALGORITHMS
from aoc_app.models.plugins import BUILT_IN, plugin_variants
from aoc_app.models.variant import PREDICTIONS, Variant

if TYPE_CHECKING:
    from aoc_app.models.base import Classifier


ROUTINGS = {name: algorithm.title for name, algorithm in ALGORITHMS.items()}
# The part of a model that each of its settings acts on.
NEEDS = {"iterations": "iterations", "alpha": "octaves", "cbam_kernel": "attention"}


def _aoc(summary: str, routing: str = "em", **ablations: bool) -> Variant:
    parts: tuple[str, ...] = ("octaves", "attention")
    if not ablations.get("attention", True):
        parts = ("octaves",)
    if not ablations.get("octaves", True):
        parts = ()
    options = {"routing": routing, **ablations}
    return Variant(summary, "aoc_caps:AocCaps", options, routing, parts, optimizer="muon")


def _resnet(depth: int) -> Variant:
    paper = {"epochs": 100, "learning_rate": 1e-3, "batch_size": 128, "optimizer": "sgd"}
    summary = f"A ResNet of {depth} layers, with no capsules."
    return Variant(summary, "baselines.resnet:ResNet", {"depth": depth}, None, paper=paper)


def _supplement(backbone: str, routing: str, fine: bool) -> Variant:
    below = "Two convolutions" if backbone == "simple" else "Half a ResNet-18"
    summary = f"{below}, then four capsule layers with {ROUTINGS[routing]}."
    options = {"backbone": backbone, "routing": routing, "fine": fine}
    return Variant(summary, "baselines.supplement:SupplementNet", options, routing)


_GENTLE = {"learning_rate": 5e-4}  # the usual rate would saturate these models' capsules
_SHORT = {"epochs": 10, "learning_rate": 1e-2, "batch_size": 24}
VARIANTS = {
    "aoc-caps": _aoc("The paper's model: octaves, CBAM and EM routing."),
    "aoc-caps-large": Variant(
        "Four AOC layers in place of one, under the same capsules.",
        "aoc_caps:AocCaps",
        {"extra_layers": 3},
        parts=("octaves", "attention"),
        optimizer="muon",
        grows_from="aoc-caps",
    ),
    "region-caps": Variant(
        "AOC features, under EM routing from positions to regions whose evidence adds up.",
        "region_caps:RegionCaps",
        routing="regions",
        parts=("octaves", "attention", "regions"),
        tuned={"jitter": 0.5},
        optimizer="muon",
    ),
    "aoc-caps-dynamic": Variant(
        "Vector capsules and dynamic routing in place of EM.",
        "aoc_caps:AocCapsDynamic",
        routing="dynamic",
        parts=("octaves", "attention"),
        optimizer="muon",
    ),
    "aoc-caps-avg-pool": _aoc("Average pooling in place of max pooling.", max_pool=False),
    "aoc-caps-no-attention": _aoc("No CBAM gates.", attention=False),
    "aoc-caps-idpa": _aoc(f"AOC features under {ROUTINGS['idpa']}.", "idpa"),
    "aoc-caps-receptor": _aoc(f"AOC features under {ROUTINGS['receptor']}.", "receptor"),
    "parts-caps": Variant(
        "A detector taught named parts from labels, then one layer of EM routing. Needs Shapes.",
        "parts_caps:PartsCaps",
        parts=("detector",),
        iterations=5,
        tuned=_SHORT | {"augment": False},
        needs_part_labels=True,
    ),
    "small-cnn": Variant(
        "Six convolutions and no capsules. On Shapes it is taught the parts, as parts-caps is.",
        "baselines.small_cnn:SmallCnn",
        routing=None,
        parts=("detector",),
        tuned=_SHORT,
    ),
    "resnet18": _resnet(18),
    "resnet50": _resnet(50),
    "capsnet-dynamic": Variant(
        "The first CapsNet: 9×9 convolutions, dynamic routing and a decoder.",
        "baselines.capsnet:CapsNet",
        routing="dynamic",
        parts=("decoder",),
        tuned=_GENTLE,
    ),
    "capsnet-em": _aoc("AOC-Caps without the AOC layer.", octaves=False),
    "ms-caps": Variant(
        "Capsules of three widths from three branches, with capsule dropout.",
        "baselines.ms_caps:MsCaps",
        routing="dynamic",
        iterations=3,
        paper={"epochs": 25, "learning_rate": 1e-3, "weight_decay": 1e-5, "optimizer": "adam"},
        tuned=_GENTLE,
    ),
    "deepcaps": Variant(
        "Four residual cells of convolutional capsules, and a decoder.",
        "baselines.deepcaps:DeepCaps",
        routing="dynamic",
        parts=("decoder",),
        iterations=3,
        paper={"learning_rate": 1e-3, "halving": 20},
    ),
} | {
    f"{backbone}-{routing}": _supplement(backbone, routing, fine)
    for backbone in ("simple", "resnet")
    for routing, fine in {"dynamic": False, "em": False, "idpa": True, "receptor": False}.items()
}


BUILT_IN.update(VARIANTS)
_NO_MODEL = Variant("An outside model's predictions.", None, routing=None)


TIMM = "timm:"  # and then the name of one of its models
_FINE_TUNING = {"epochs": 10, "learning_rate": 3e-4, "batch_size": 32}


def _pretrained(name: str) -> Variant:
    summary = f"timm's {name}, from its pretrained weights, with no capsules."
    parts, options = ("pretraining",), {"name": name}
    return Variant(summary, "pretrained:Pretrained", options, None, parts, tuned=_FINE_TUNING)


def all_variants() -> dict[str, Variant]:
    """The package's own and the plug-ins'."""
    return VARIANTS | plugin_variants()


def find_variant(name: str) -> Variant:
    if name == PREDICTIONS:
        return _NO_MODEL
    if isinstance(name, str) and name.startswith(TIMM):
        return _pretrained(name.removeprefix(TIMM))
    known = VARIANTS if name in VARIANTS else all_variants()
    check_name("variant", name, [*known, f"{TIMM}NAME"])
    return known[name]


def variant_has(name: str, part: str) -> bool:
    """False for every part of a variant that this machine does not know."""
    try:
        return find_variant(name).has(part)
    except UserError:
        return False


def find_trainable(name: str) -> Variant:
    if not (variant := find_variant(name)).has("model"):
        raise UserError("Predictions are imported, not trained: see `aoc-caps import-predictions`.")
    return variant


def build_model(
    variant: str, in_channels: int, num_classes: int, *, image_size: int = 28, **settings: Any
) -> Classifier:
    """A new model from float images in [0, 1] to logits.

    The settings are `iterations`, `alpha` and `cbam_kernel`, and for a timm model, whose weights
    are random here, `input_size` and `blocks`.
    """
    entry = find_trainable(variant)
    options = dict(entry.options)
    if entry.has("pretraining"):
        options |= {key: settings.pop(key) for key in ("input_size", "blocks") if key in settings}
    for name, value in settings.items():
        check_name("setting", name, NEEDS)
        # A stored run names every setting, so the default is always accepted.
        if not entry.has(NEEDS[name]) and value != getattr(entry.settings, name):
            raise UserError(f"{variant} has no {NEEDS[name]}, so it takes no {name}.")
    for name in settings.keys() & {"iterations", "cbam_kernel"}:
        settings[name] = whole_number(f"`{name}`", settings[name], 1)
    if not isinstance(alpha := settings.get("alpha", 0.5), Real):
        raise UserError(f"Alpha must be a number, not {alpha!r}.")
    in_channels = whole_number("`in_channels`", in_channels, 1)
    num_classes = whole_number("`num_classes`", num_classes, 1)
    image_size = whole_number("The images' side", image_size, 1)
    check_size(image_size)
    build: Any = entry.architecture
    return (resolve_name(f"{__package__}.{build}") if isinstance(build, str) else build)(
        in_channels=in_channels,
        num_classes=num_classes,
        image_size=image_size,
        settings=replace(entry.settings, **settings),
        **options,
    )
