"""Each sentence of the chapters on skin photographs is held against the region network."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from scipy.stats import spearmanr

from aoc_app import load_dataset, load_run
from aoc_app.analysis.audit import audit
from aoc_app.core.paths import shipped_dir
from aoc_app.layers.regions.painting import as_grid, paint_over
from aoc_app.lesson.skin import edits, measured, shared
from aoc_app.lesson.skin.weights import RUN
from aoc_app.models.base import Classifier
from tests.lesson.claims import Claims
from tests.lesson.skin import PHOTOGRAPHS, model, trace, with_dot, with_patch

# The opening words of sentences that define a term, give an instruction or explain a drawing.
OCTAVE = Claims("octave", [
    "The names come from", "A blur takes away", "So it should disturb", "A map is bright",
    "Each has its own scale", "A bar is", "Both branches, before", "A clinic’s camera",
    "A melanoma is",
])  # fmt: skip
CBAM = Claims("cbam", [
    "A tick is", "The same block’s", "It is tempting", "That can be tested", "If the open places",
    "The dotted quarter", "You can force", "The spatial gates of both",
])  # fmt: skip
LESION = Claims("lesion", [
    "In the first chapter", "Region capsules are built", "Beside them is", "A dot is",
    "So the bars make", "Each region’s evidence for", "Suppose a doctor", "The lesion itself",
    "A bar is",
])  # fmt: skip
FIGURES = measured.stored()
LABELS = torch.tensor([photograph["label"] for photograph in FIGURES["photographs"]])
MELANOMA, MOLE, CORE, SKIN = 4, 5, 4, [0, 1, 3]
plain = cache(trace)


def opening(claims, step):
    """The place, among the photographs, of the one that a step opens on."""
    return claims.words.steps[step - 1].show.get("photo", 0)


def lesion_maps(found, iteration=-1):
    return 1 - as_grid(found.routing["regions"].assignment[:, iteration, 0])[:, SKIN].sum(1)


def moved(found, name):
    """By photograph, the change in a branch's features as a share of their size."""
    before, after = (each.branches[name].features.flatten(1) for each in (plain(), found))
    return (after - before).norm(dim=1) / before.norm(dim=1)


def answers(found):
    return found.logits.argmax(1)


@pytest.mark.parametrize("claims", [OCTAVE, CBAM, LESION], ids=["octave", "cbam", "lesion"])
def test_every_sentence_is_checked_or_claims_nothing(claims):
    claims.assert_complete()


@pytest.mark.slow
def test_the_photographs_and_the_quoted_figures_are_of_the_validation_split(real_data):
    val = load_dataset("dermamnist")["val"]
    assert measured.choose_photographs(val.images, val.labels) == FIGURES["photographs"]
    found = measured.Validation(model(), val.images, val.labels).without_masks()
    for key, value in pd.json_normalize(found).iloc[0].items():
        kept = pd.json_normalize(FIGURES).iloc[0][key]
        assert value == pytest.approx(kept, abs=0.002 if kept < 1 else 1), key


def test_the_classes_short_names_are_in_the_runs_order():
    stems = ["actinic", "basal", "benign", "dermatofibroma", "melanoma", "nevi", "vascular"]
    for stem, short, full in zip(stems, shared.CLASSES, load_run(RUN).class_names, strict=True):
        assert stem in full and stem in short.replace("mole", "nevi")


@OCTAVE.checks("A network that names", "It has the same first", "Their octave", "The high branch")
@OCTAVE.checks("The low branch is an octave", "The low branch has a quarter")
def test_the_low_branch_is_half_as_wide_and_saves_multiplications():
    paper = load_run("dermamnist/aoc-caps-tuned").model
    assert str(paper.features) == str(model().features)
    sizes = [tuple(plain().branches[name].features.shape[1:]) for name in ("high1", "low1")]
    assert sizes == [(32, 14, 14), (32, 7, 7)]
    wide, narrow = 9 * 64 * 32, 9 * 32 * 32  # a split or a merge, and a path of the exchange
    each_branch = 2 * wide + 2 * narrow
    counts = {"octave": each_branch * (196 + 49), "full": 2 * each_branch * 196}
    assert measured.multiplications(model()) == counts


@OCTAVE.checks("The high one")
def test_a_dot_lights_less_of_the_high_branch():
    dotted = trace(with_dot(PHOTOGRAPHS, **OCTAVE.words.steps[0].show["dab"]))

    def lit(name):
        change = (dotted.branches[name].features - plain().branches[name].features).norm(dim=1)
        return (change > change.amax((1, 2), keepdim=True) / 2).float().mean((1, 2))

    assert (lit("low1") > 2 * lit("high1")).all()


@OCTAVE.checks("The low one!", "A coarse grid", "One layer on", "You have seen that both")
def test_fine_detail_moves_the_low_branch_more():
    for detail in (-4, -1, 1, 4):
        found = trace(edits.with_detail(PHOTOGRAPHS, detail))
        assert (moved(found, "low1") > moved(found, "high1")).all()
    blurred = FIGURES["blurred"]
    assert blurred["low1"] > blurred["high1"] > 0.1
    assert blurred["low2"] == pytest.approx(blurred["high2"], rel=0.1)


@OCTAVE.checks("Each branch is convolved", "At the end, the two")
@OCTAVE.checks("Often not", "Its validation accuracy", "That falls to")
@pytest.mark.parametrize("part", ["high", "low", "high_to_low", "low_to_high"])
def test_the_network_relies_on_each_branch_and_exchange(part):
    assert plain().paths["high_to_low"].shape[-1] == 7
    assert plain().paths["low_to_high"].shape[-1] == 14
    assert (answers(trace(off=[part])) != answers(plain())).any()
    without = FIGURES["without"][part]
    assert without["changed"] > 0.15 and without["accuracy"] < FIGURES["plain"]["accuracy"] - 0.05


@OCTAVE.checks("Far fewer", "Of {plain[images]", "So a change of camera")
def test_a_blur_hides_melanomas():
    photo, step = opening(OCTAVE, 4), OCTAVE.words.steps[3]
    assert LABELS[photo] == answers(plain())[photo] == MELANOMA
    assert MELANOMA not in answers(trace(edits.with_detail(PHOTOGRAPHS, -4)))
    counts = [FIGURES[key]["melanomas"] for key in ("blurred", "plain", "sharpened")]
    assert 10 * counts[0] < counts[1] < counts[2] and step.choices[step.right] == "Far fewer"


@CBAM.checks("CBAM, the convolutional", "First each channel", "From those", "One of the network’s")
@CBAM.checks("Yes, on most", "Unlike a weight", "It scales its whole")
@torch.no_grad()
def test_a_patch_in_a_corner_moves_the_channel_gates():
    before, gate = plain().branches[edits.SHOWN_GATE], model().features.octave.gates["high2"]
    pooled = gate.mlp(before.features.mean((2, 3))) + gate.mlp(before.features.amax((2, 3)))
    torch.testing.assert_close(pooled.sigmoid(), before.channel_attention)
    assert pooled.shape[1] == 32 and len(plain().branches) == 4
    after = trace(with_patch(PHOTOGRAPHS, 4, 24)).branches[edits.SHOWN_GATE]
    shifted = (after.channel_attention - before.channel_attention).abs().amax(1) > 0.05
    assert shifted[opening(CBAM, 1)] and shifted.float().mean() > 0.5
    far_corner = (after.attended - before.attended)[shifted, :, :3, -3:]
    assert (far_corner.abs().amax((1, 2, 3)) > 0.01).all()


@CBAM.checks("Next CBAM pools", "At each position", "One small convolution", "With nothing fed")
@CBAM.checks("No, it closes", "The mean opens", "In {gate_on_lesion")
def test_the_maximum_shuts_the_gate_on_the_lesion():
    lesion = lesion_maps(plain())

    def gate(*without):
        found = trace(gating={edits.SHOWN_GATE: dict.fromkeys(without, True)})
        return found.branches[edits.SHOWN_GATE].spatial_attention

    def against_skin(gate):
        inside, outside = ((gate * m).sum((1, 2)) / m.sum((1, 2)) for m in (lesion, 1 - lesion))
        return inside - outside

    assert (gate("withoutMean", "withoutMax") == 0.5).all()
    assert (gate("withoutMax") > 0.5).all() and (gate("withoutMean") < 0.5).all()
    assert against_skin(gate("withoutMax"))[opening(CBAM, 2)] > 0
    assert (against_skin(gate()) < 0).all() and FIGURES["gate_on_lesion"] > 0.9


@CBAM.checks("The most shut", "Hiding it changes", "This gate turns down", "So an open gate")
def test_hiding_the_shut_places_changes_more():
    block, painted = plain().branches[edits.SHOWN_GATE], FIGURES["painted"]
    gate = block.spatial_attention
    hidden = {q: trace(edits.without_quarter(PHOTOGRAPHS, gate, q)) for q in ("open", "shut")}
    change = {q: (found.logits - plain().logits).norm(dim=1) for q, found in hidden.items()}
    assert (change["shut"] > change["open"]).all()
    kept = {
        q: (answers(found) == answers(plain()))[opening(CBAM, 3)] for q, found in hidden.items()
    }
    assert kept["open"] and not kept["shut"]
    assert painted["shut"]["changed"] > 4 * painted["open"]["changed"]
    strongest = (block.features * block.channel_attention[..., None, None]).amax(1)
    pairs = zip(gate.flatten(1), strongest.flatten(1), strict=True)
    assert np.median([spearmanr(*pair).statistic for pair in pairs]) < -0.5


@CBAM.checks("Here are the spatial", "Three are nearly", "Flat.", "Validation accuracy")
@CBAM.checks("Later layers", "Even shut gates")
def test_flat_gates_do_no_harm():
    spans = {name: gate["most"] - gate["least"] for name, gate in FIGURES["gates"].items()}
    assert [name for name, span in spans.items() if span > 0.2] == [edits.SHOWN_GATE]
    change = {}
    for how in ("flat", "open", "shut"):
        found = trace(gating={name: {"forced": how} for name in spans})
        change[how] = (found.logits - plain().logits).norm(dim=1)
        lost = FIGURES["plain"]["accuracy"] - FIGURES["forced"][how]["accuracy"]
        assert lost < 0.005 if how == "flat" else lost > 0.05
    assert (change["flat"] < torch.minimum(change["open"], change["shut"])).all()
    assert not found.branches[edits.SHOWN_GATE].attended.any() and len(answers(found).unique()) > 1
    step = CBAM.words.steps[3]
    assert step.choices[step.right] == "Flat"


@LESION.checks("The parts are", "Routing shares them", "No outline was", "The lesion’s regions")
@LESION.checks("The dark core", "Routing knows a", "A position’s pose", "So a region is")
def test_a_dark_patch_joins_the_dark_core():
    assert type(model()).with_part_labels is Classifier.with_part_labels  # it takes no outlines
    assert set(audit(load_run(RUN)).regions.object_regions) == set(range(7)) - set(SKIN)
    assert shared.data()["skin"]["regions"][CORE]["name"] == "Dark core"
    assert model().poses.names[3:6] == ("contrast", "texture", "radius")
    assert not model().poses.aligned  # so y and x count for nothing
    for x, y in [(5, 23), (23, 23), (5, 5)]:
        shares = trace(with_patch(PHOTOGRAPHS, x, y)).routing["regions"].assignment[:, -1, 0]
        assert shares.shape[1:] == (14 * 14, 7)
        assert (as_grid(shares)[:, CORE, y // 2, x // 2] > 0.5).all()


@LESION.checks("A region is a Gaussian", "The E-step gives", "The M-step moves", "Round ")
@LESION.checks("The network’s answer uses", "In round 1, by", "Its overlap", "Even that gain")
def test_the_priors_find_the_lesion_and_further_rounds_add_little():
    routing, poses = plain().routing["regions"], plain().capsules["primary"].pose
    shares = routing.assignment[:, 0, 0]
    centres = F.normalize(shares, p=1, dim=1).mT @ poses
    before, after = (
        (m - centres).norm(dim=-1) for m in (routing.prior_mean[:, 0], routing.mean[:, 0, 0])
    )
    assert (after <= before + 1e-5).all() and routing.assignment.shape[1] == 3
    first, last = (lesion_maps(plain(), t)[opening(LESION, 2)] > 0.5 for t in (0, -1))
    assert first[last].all() and first.float().mean() < 0.3

    dice = FIGURES["dice_by_round"]
    assert dice[2] == pytest.approx(audit(load_run(RUN)).measures["dice"].value, abs=0.005)
    assert 0 < dice[2] - dice[0] < 0.03
    trained = pd.read_csv(shipped_dir() / "region_controls.csv").groupby("control")["dice"].mean()
    assert f"{trained['one iteration']:.2f}" == f"{trained['seven regions']:.2f}"


@LESION.checks("Each region pools", "A class’s score", "Roughly", "Unlike a gate", "It explains")
@torch.no_grad()
def test_painting_a_region_over_takes_away_about_its_evidence():
    found, rows = plain(), torch.arange(len(LABELS))
    torch.testing.assert_close(found.evidence.sum(1) + model().evidence.bias, found.logits)
    rival = torch.where(LABELS == MOLE, MELANOMA, LABELS)
    assert ((answers(found) == rival) | (answers(found) == MOLE)).all()
    assert answers(found)[1] != LABELS[1]
    bars = found.evidence[rows, :, rival] - found.evidence[..., MOLE]
    longest = bars.abs().argmax(1)
    covers = torch.cat([model().cover(PHOTOGRAPHS[[i]], [j]) for i, j in enumerate(longest)])
    lost = found.logits - trace(paint_over(PHOTOGRAPHS, covers)).logits
    error = lost[rows, rival] - lost[:, MOLE] - bars[rows, longest]
    assert error.abs().max() < 0.7 and (error / bars[rows, longest]).abs().median() < 0.3
    assert audit(load_run(RUN)).measures["agreement"].value > 0.8


@LESION.checks("This line changes", "Every position must", "The ink becomes")
def test_a_line_of_ink_changes_answers():
    photo, step = opening(LESION, 4), LESION.words.steps[3]
    inked = trace(edits.inked(PHOTOGRAPHS, edits.ink_line()))
    assert answers(plain())[photo] == LABELS[photo] != answers(inked)[photo] == MELANOMA
    assert round(1 / FIGURES["ink"]["changed"]) == 4 and step.choices[step.right] == "1 in 4"
    assert FIGURES["ink"]["melanomas"] > 2 * FIGURES["plain"]["melanomas"]
