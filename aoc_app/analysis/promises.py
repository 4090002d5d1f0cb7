"""What an audit's figures say: a verdict on each promise, and a note for under each map."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from aoc_app.analysis.audit import OFF, Audit
from aoc_app.core.checks import check_name

Grade = Literal["kept", "partly", "broken", "unknown"]
Drawing = Literal["support", "attention", "tree", "regions"]

GOOD = 0.8  # an AUC, an activation or a share from which a promise counts as kept
MARGIN = 0.05  # a smaller difference is taken for none
LABELS = {
    "true_activation": "True class, median activation",
    "absent_activation": "Absent classes, median activation",
    "primary_auc": "Primary activation, AUC",
    "primary_share": "Share of it on the object",
    "dead_types": "Types that are dead",
    "always_on_types": "Types that are always on",
    "assignment_change": "Assignment that the image moves",
    "recall": "Macro recall",
    "recall_averaged": "The same, assignments averaged",
    "tree_share": "Class held by the top edges",
    "tree_leaves": "Leaves on the object",
    "support_auc": "Support, AUC",
    "support_share": "Share of it on the object",
    "contrast_auc": "Pixel contrast alone, AUC",
    "attention_auc": "Attention, AUC",
}
REGION_LABELS = {
    "dice": "Regions, Dice",
    "dice_otsu": "Otsu's threshold, Dice",
    "agreement": "Agreement",
    "agreement_blur": "The same, painted with a blur",
}


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    sentence: str


@dataclass(frozen=True)
class Promise:
    question: str
    measures: tuple[str, ...]
    judge: Callable[[Audit], Verdict]


_NO_ACTIVATIONS = Verdict("unknown", "This network's capsules have no activations.")
_NO_TRUTH = "this dataset has no true parts or masks to check it against"
_TAUGHT = "Support was trained to follow contrast, which need not be what decides the class."


def _target(audit: Audit) -> str:
    return "the masked region" if audit.truth == "masks" else "the parts"


def _presence(audit: Audit) -> Verdict:
    if "true_activation" not in audit.measures:
        return _NO_ACTIVATIONS
    true, absent = (audit.measures[f"{kind}_activation"].value for kind in ("true", "absent"))
    figures = f"a typical activation is {true:.2f} for the true class, {absent:.2f} for others"
    if true >= GOOD and absent < OFF:
        return Verdict("kept", f"Activation means presence: {figures}.")
    if absent < 0.5 <= true:
        return Verdict("partly", f"Activation leans the right way: {figures}.")
    return Verdict("broken", f"Activation does not mean presence: {figures}.")


def _finds(audit: Audit, subject: str, name: str) -> Verdict:
    """A map is judged by how far it gets from chance, or from 0.5 if that is more, toward 1."""
    auc, share = audit.measures[f"{name}_auc"], audit.measures.get(f"{name}_share")
    target, figures = _target(audit), f"(AUC {auc.value:.2f}, chance {auc.chance:.2f})"
    # A sparse map marks one position of each part. The ties at zero then cap its AUC.
    if share and share.value >= max(GOOD, (1 + share.chance) / 2):
        lies = f"{share.value:.0%} of it lies there (chance {share.chance:.0%})"
        return Verdict("kept", f"{subject} finds {target}: {lies}.")
    if auc.value < min(auc.chance, 0.5) - MARGIN:
        return Verdict("broken", f"{subject} is lower on {target} than elsewhere {figures}.")
    chance = max(auc.chance, 0.5)
    gain, room = auc.value - chance, 1 - chance
    if gain <= room / 10:
        return Verdict("broken", f"{subject} finds {target} no better than chance {figures}.")
    if auc.value < GOOD or gain < room / 2:
        return Verdict("partly", f"{subject} finds {target} only weakly {figures}.")
    return Verdict("kept", f"{subject} finds {target} {figures}.")


def _primary(audit: Audit) -> Verdict:
    if "true_activation" not in audit.measures:
        return _NO_ACTIVATIONS
    if "primary_auc" not in audit.measures:
        return Verdict("unknown", f"Primary activation is unchecked: {_NO_TRUTH}.")
    return _finds(audit, "Primary activation", "primary")


def _types(audit: Audit) -> Verdict:
    if "dead_types" not in audit.measures:
        return _NO_ACTIVATIONS
    dead, on = (audit.measures[f"{kind}_types"].value for kind in ("dead", "always_on"))
    working = 1 - dead - on
    grade: Grade = "kept" if working >= GOOD else "partly" if working >= 1 - GOOD else "broken"
    figures = f"{dead:.0%} are dead, and {on:.0%} are never off"
    return Verdict(grade, f"{working:.0%} of capsule types switch on and off; {figures}.")


def _routing(audit: Audit) -> Verdict:
    change, routed, averaged = (
        audit.measures[name].value for name in ("assignment_change", "recall", "recall_averaged")
    )
    recall = f"macro recall goes from {routed:.2f} to {averaged:.2f}"
    if routed - averaged >= MARGIN:
        return Verdict(
            "kept", f"The network relies on routing: with average assignments, {recall}."
        )
    if change >= MARGIN:
        sentence = f"Assignments follow the image, but their average serves as well: {recall}."
        return Verdict("partly", sentence)
    return Verdict(
        "broken", f"Assignments hardly depend on the image. With their average, {recall}."
    )


def _tree_holds(audit: Audit) -> str:
    share = audit.measures["tree_share"]
    return (
        f"On average over {audit.images:,} validation images, the tree's top edges hold "
        f"{share.value:.0%} of the class (chance {share.chance:.0%})"
    )


def _tree(audit: Audit) -> Verdict:
    share, leaves = audit.measures["tree_share"], audit.measures.get("tree_leaves")
    holds, whole = _tree_holds(audit), share.value >= GOOD
    if leaves is None:
        grade: Grade = "unknown" if share.value >= 1 - GOOD else "broken"
        return Verdict(grade, f"{holds}. Where it leads is unchecked: {_NO_TRUTH}.")
    lie = f"{leaves.value:.0%} of its leaves lie on {_target(audit)}"
    if leaves.value < leaves.chance + 2 * MARGIN:
        return Verdict("broken", f"{holds}, and {lie}, which is near chance ({leaves.chance:.0%}).")
    grade = "kept" if whole and leaves.value >= GOOD else "partly"
    return Verdict(grade, f"{holds}, and {lie} (chance {leaves.chance:.0%}).")


def _support(audit: Audit) -> Verdict:
    if "support_auc" in audit.measures:
        found = _finds(audit, "The support map", "support")
    else:
        found = Verdict("unknown", f"The support map is unchecked: {_NO_TRUTH}.")
    if not audit.taught_contrast:
        return found
    return Verdict(found.grade, f"{found.sentence} {_TAUGHT}")


def _attention(audit: Audit) -> Verdict:
    if "attention_auc" in audit.measures:
        return _finds(audit, "The attention map", "attention")
    if audit.has_attention:
        return Verdict("unknown", f"The attention map is unchecked: {_NO_TRUTH}.")
    return Verdict("unknown", "This network has no attention map.")


def _outlines(audit: Audit) -> Verdict:
    if not audit.regions or "dice" not in audit.measures:
        return Verdict("unknown", f"What the regions outline is unchecked: {_NO_TRUTH}.")
    dice, otsu = audit.measures["dice"], audit.measures["dice_otsu"]
    target = audit.regions.masks if audit.truth == "masks" else "the parts"
    if not (chosen := audit.regions.object_regions):
        return Verdict("broken", f"No region lies mostly within {target}.")
    subject = f"Region {chosen[0]} matches"
    if len(chosen) > 1:
        subject = f"Regions {', '.join(map(str, chosen[:-1]))} and {chosen[-1]} together match"
    figures = (
        f"(Dice {dice.value:.2f}, chance {dice.chance:.2f}, Otsu's threshold {otsu.value:.2f})"
    )
    if dice.value < dice.chance + MARGIN:
        return Verdict("broken", f"{subject} {target} no better than chance {figures}.")
    if dice.value < GOOD:
        return Verdict("partly", f"{subject} {target} only in part {figures}.")
    return Verdict("kept", f"{subject} {target} {figures}.")


def _evidence(audit: Audit) -> Verdict:
    trained, blurred = (audit.measures[name].value for name in ("agreement", "agreement_blur"))
    figures = f"(agreement {trained:.2f}, or {blurred:.2f} with a blur that it was not trained on)"
    if trained < 0.5:
        return Verdict("broken", f"Evidence does not foretell what painting does {figures}.")
    if trained < GOOD or blurred < 0.5:
        return Verdict("partly", f"Evidence foretells only roughly what painting does {figures}.")
    return Verdict("kept", f"Evidence foretells what painting does {figures}.")


PROMISES = {
    "presence": Promise(
        "Is a class on only when it is there?", ("true_activation", "absent_activation"), _presence
    ),
    "primary": Promise(
        "Are primary capsules on only at the object?", ("primary_auc", "primary_share"), _primary
    ),
    "types": Promise("Does every capsule type work?", ("dead_types", "always_on_types"), _types),
    "routing": Promise(
        "Does routing depend on the image, and matter?",
        ("assignment_change", "recall", "recall_averaged"),
        _routing,
    ),
    "tree": Promise("Does the tree explain the class?", ("tree_share", "tree_leaves"), _tree),
    "support": Promise(
        "Does support find the object?", ("support_auc", "support_share", "contrast_auc"), _support
    ),
    "attention": Promise("Does attention find the object?", ("attention_auc",), _attention),
}
REGION_PROMISES = {
    "outlines": Promise("Do the regions outline the object?", ("dice", "dice_otsu"), _outlines),
    "evidence": Promise(
        "Is a region's evidence what it adds?", ("agreement", "agreement_blur"), _evidence
    ),
    "routing": PROMISES["routing"],
    "attention": PROMISES["attention"],
}


def promises_of(audit: Audit) -> dict[str, Promise]:
    return REGION_PROMISES if audit.regions else PROMISES


def verdict(audit: Audit, promise: str) -> Verdict:
    check_name("promise", promise, promises_of(audit))
    return promises_of(audit)[promise].judge(audit)


def trust(audit: Audit, *drawings: Drawing) -> list[Verdict]:
    """How far these can be trusted. Without a truth, one sentence covers them all."""
    drawn = [each for each in drawings if each != "attention" or audit.has_attention]
    if audit.regions:
        names = {"regions": ["outlines", "evidence"], "attention": ["attention"]}
        return [verdict(audit, name) for each in drawn for name in names.get(each, [])]
    drawn = [each for each in drawn if each != "regions"]
    if audit.truth or not drawn:
        return [verdict(audit, each) for each in drawn]
    sentences = [f"That is not known: {_NO_TRUTH}."]
    if "tree" in drawn:
        sentences.append(f"{_tree_holds(audit)}.")
    if "support" in drawn and audit.taught_contrast:
        sentences.append(_TAUGHT)
    return [Verdict("unknown", " ".join(sentences))]


@dataclass(frozen=True)
class Figure:
    """One measure of a run, beside chance and beside `parts-caps`. None is not measured."""

    name: str
    label: str
    value: float | None
    chance: float | None
    parts_caps: float | None


@dataclass(frozen=True)
class Finding:
    promise: str
    question: str
    grade: Grade
    verdict: str
    figures: list[Figure]


def _figure(name: str, audit: Audit, reference: Audit | None) -> Figure:
    own, theirs = audit.measures.get(name), reference.measures.get(name) if reference else None
    value, chance = (own.value, own.chance) if own else (None, None)
    return Figure(
        name, (LABELS | REGION_LABELS)[name], value, chance, theirs.value if theirs else None
    )


def findings(audit: Audit, reference: Audit | None) -> list[Finding]:
    """Every promise with its verdict and figures: what the command prints and the app draws."""
    found = []
    for name, promise in promises_of(audit).items():
        judged = promise.judge(audit)
        figures = [_figure(each, audit, reference) for each in promise.measures]
        found.append(Finding(name, promise.question, judged.grade, judged.sentence, figures))
    return found
