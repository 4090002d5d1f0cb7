"""What must hold for every variant, and the shapes that the papers print."""

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

from aoc_app import UserError, build_model
from aoc_app.analysis.routing import class_support, grids, parse_tree
from aoc_app.models.registry import VARIANTS
from aoc_app.runs.creating.request import Request
from aoc_app.training.checkpoint import snapshot
from aoc_app.training.optimizers import learning_rate


@pytest.fixture(params=VARIANTS)
def variant(request):
    torch.manual_seed(0)
    return request.param


def loss_of(model, images, labels):
    logits, penalty = model.with_penalty(images, labels)
    return (F.cross_entropy(logits, labels, reduction="none") + penalty).mean()


@pytest.mark.slow
def test_a_step_then_saving_loading_and_tracing(variant):
    model, other = (build_model(variant, 3, 5, image_size=32) for _ in range(2))
    images = torch.rand(3, 3, 32, 32)
    loss_of(model, images, torch.arange(3)).backward()
    assert [name for name, p in model.named_parameters() if not p.grad.abs().sum() > 0] == []
    torch.optim.SGD(model.parameters(), 1e-3).step()
    saved = safetensors.torch.save(snapshot(model.state_dict()))
    other.load_state_dict(safetensors.torch.load(saved))
    with torch.no_grad():
        logits, trace = model.eval()(images), other.eval().trace(images)
        assert logits.shape == (3, 5) and torch.equal(other(images), logits)
    torch.testing.assert_close(trace.logits, logits, atol=1e-4, rtol=1e-4)
    norms = {part for part in model.modules() if isinstance(part, torch.nn.BatchNorm2d)}
    assert norms <= set(model.batch_normed.modules())
    assert ("class" in trace.routing) == VARIANTS[variant].has("routing")
    assert ("regions" in trace.routing) == VARIANTS[variant].has("regions")
    assert (trace.last_gate is not None) == VARIANTS[variant].has("attention")
    if VARIANTS[variant].has("activations"):
        torch.testing.assert_close(logits.sigmoid(), trace.routing["class"].activation[:, -1, 0])
    if "class" in trace.routing:
        one = trace.of_image(1)
        assert class_support(one, 0).shape == (grids(one)["primary"].side,) * 2
        node, passed = parse_tree(one, 0), []
        while node.children:
            passed.append((node := node.children[0]).grid.name)
        assert passed == list(grids(one))[::-1]


@pytest.mark.slow
def test_it_fits_a_small_batch(variant):
    model, labels = build_model(variant, 1, 2), torch.tensor([0, 1, 1, 0])
    images = F.interpolate(torch.rand(4, 1, 4, 4), 28)
    rate = VARIANTS[variant].recipe("tuned").learning_rate / 4
    optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)
    for _ in range(60):
        optimizer.zero_grad()
        (loss := F.cross_entropy(model(images), labels)).backward()
        if loss < 0.2:
            break
        optimizer.step()
    assert loss < 0.2


@pytest.mark.slow
def test_blank_and_saturated_images_stay_finite_at_an_odd_size(variant):
    model = build_model(variant, 1, 2, image_size=15)
    for level in (0.0, 1.0):
        loss = loss_of(model, torch.full((2, 1, 15, 15), level), torch.arange(2))
        loss.backward()
        assert loss.isfinite() and all(p.grad.isfinite().all() for p in model.parameters())


def shapes(variant, size, classes):
    """Each stage as (channels, side), then each capsule layer as (types, entries, side)."""
    with torch.no_grad():
        model = build_model(variant, 3, classes, image_size=size).eval()
        trace = model.trace(torch.rand(1, 3, size, size), brief=True).of_image(0)
    rows = [tuple(stage.shape[:2]) for stage in trace.stages.values()]
    for wiring in trace.wiring.values():
        below = trace.capsules[wiring.below.name].pose
        assert len(below) == wiring.below.capsules
        entries = below.shape[1] // wiring.weight.shape[2] * wiring.weight.shape[3]
        # The primary capsules, and the reshaping before the classes, are rows of their own.
        taken = wiring.below.types, below.shape[1], wiring.below.side
        rows += [taken] * (taken != rows[-1]) + [(wiring.above.types, entries, wiring.above.side)]
    assert trace.routing["class"].mean.shape[-2:] == rows[-1][:2]
    return rows


def columns(*rows):
    """A table's rows, each with its entries for 32 px, CIFAR-100, 28 px and 40 px."""
    return zip([(32, 10), (32, 100), (28, 10), (40, 10)], zip(*rows, strict=True), strict=False)


CLASSES = (10, 16, 1), (100, 36, 1), (10, 16, 1), (10, 16, 1)
SMALL_GRID = (40, 16, 8), (40, 36, 8), (40, 16, 7), (40, 16, 10)
ROUTED = [
    [(640, 8), (1440, 8), (640, 7), (640, 10)],
    SMALL_GRID,
    SMALL_GRID,
    [(20, 16, 4), (20, 36, 4), (20, 16, 4), (20, 16, 5)],
    [(10, 16, 2), (10, 36, 2), (10, 16, 2), (10, 16, 2)],
    [(10, 64, 1), (10, 144, 1), (10, 64, 1), (10, 64, 1)],
    CLASSES,
]
ATTENDED = [
    [(640, 16), (1440, 16), (640, 14), (640, 20)],
    [(40, 16, 16), (40, 36, 16), (40, 16, 14), (40, 16, 20)],  # printed as 16 for 28 px
    [(40, 16, 7), (40, 36, 7), (40, 16, 7), (40, 16, 10)],
    [(20, 16, 5), (40, 36, 5), (20, 16, 5), (20, 16, 5)],  # flattened: 500 or 1000 capsules
    [(10, 16, 1), (20, 36, 1), (10, 16, 1), (10, 16, 1)],
    CLASSES,
]
TABLES = {
    1: columns([(128, 16), (256, 16), (128, 14), (128, 20)], *ROUTED),
    2: columns([(128, 32), (256, 32), (128, 28), (128, 40)], *ATTENDED),
    3: columns(*([row] * 2 for row in [(64, 32), (64, 16), (128, 8)]), *(r[:2] for r in ROUTED)),
    4: columns(*([row] * 2 for row in [(64, 32), (64, 32), (128, 16)]), *(r[:2] for r in ATTENDED)),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "size", "classes", "rows"),
    [
        (f"{'simple' if number < 3 else 'resnet'}-{routing}", *column, rows)
        for number, table in TABLES.items()
        for column, rows in table
        for routing in (["dynamic", "em", "receptor"] if number % 2 else ["idpa"])
    ],
)
def test_the_supplements_tables(name, size, classes, rows):
    assert shapes(name, size, classes) == list(rows)


@pytest.mark.slow
def test_the_baselines_have_their_published_sizes():
    sizes = {name: sum(p.numel() for p in build_model(name, 1, 10).parameters()) for name in
             ("capsnet-dynamic", "resnet18")}  # fmt: skip
    assert sizes == pytest.approx({"capsnet-dynamic": 8.2e6, "resnet18": 11.17e6}, rel=0.005)
    deep = shapes("deepcaps", 28, 10)
    assert deep == [(128, 28), (128, 14), (256, 7), (256, 4), (256, 2), (40, 8, 4), (10, 32, 1)]
    assert shapes("ms-caps", 28, 10) == [(256, 20), (720, 6), (90, 12, 6), (10, 16, 1)]


def test_the_paper_recipes_follow_section_4_3():
    resnet, deep = (VARIANTS[name].recipe("paper") for name in ("resnet50", "deepcaps"))
    found = resnet.optimizer, resnet.loss, resnet.epochs, resnet.batch_size, resnet.learning_rate
    assert found == ("sgd", "cross-entropy", 100, 128, 1e-3)
    rates = [learning_rate(deep, epoch / deep.epochs) for epoch in (0, 19.9, 20, 40)]
    assert rates == [1e-3, 1e-3, 5e-4, 2.5e-4]


def test_a_setting_that_the_variant_has_no_use_for_is_refused():
    with pytest.raises(UserError, match="resnet18 has no octaves, so it takes no --alpha"):
        Request("phantoms", "resnet18", alpha=0.25).record()
