"""A linear head on a transformer reads several blocks, and a stored one reads what it did."""

import json

import numpy as np
import pytest
import torch

import aoc_app
from aoc_app.analysis.attribution import explain
from aoc_app.inference.logits import logits_of
from aoc_app.models.pretrained import blocks_to_read
from aoc_app.runs.collection.related import repeats
from aoc_app.runs.creating.request import request_like
from tests.models.test_pretrained import CNN, TRANSFORMER, weights_file


@pytest.fixture
def probe(tiny, tmp_path):
    flags = {"weights": weights_file(TRANSFORMER, tmp_path), "input_size": 32, "epochs": 4}
    return lambda **more: aoc_app.train(
        tiny, f"timm:{TRANSFORMER}", recipe="linear", progress=False, **flags | more
    )


@pytest.mark.slow
def test_a_new_head_reads_the_class_and_patch_tokens_of_four_blocks(probe, tiny):
    run = aoc_app.load_run(probe().name)
    assert (run.record.pretrained.blocks, run.record.format_version) == ((1, 2, 4, 5), 3)
    assert blocks_to_read(CNN) == ()
    backbone, outputs = (model := run.model).backbone, []
    hooks = [
        backbone.blocks[at].register_forward_hook(lambda *call: outputs.append(call[2]))
        for at in (1, 2, 4, 5)
    ]
    with torch.no_grad():
        pooled = model.features(torch.rand(2, 3, 16, 16)).mean((2, 3))
        tokens = [backbone.norm(output) for output in outputs]
    for hook in hooks:
        hook.remove()
    expected = torch.cat([part for t in tokens for part in (t[:, 0], t[:, 1:].mean(1))], 1)
    torch.testing.assert_close(pooled, expected)
    image = run.dataset()["val"].images[0]
    target = int(logits_of(model, image[None]).argmax())
    assert np.ptp(explain(model, image, target).maps["Grad-CAM"]) > 0
    assert repeats(request_like(run, str(tiny)).record(), run.record)
    tuned = aoc_app.train(tiny, run.record.variant, start_from=run, steps=1, epochs=1)
    assert tuned.record.pretrained == run.record.pretrained


@pytest.mark.slow
def test_a_head_that_was_stored_without_blocks_opens_and_repeats_as_it_was(probe, tiny):
    folder = probe(last_block=True).folder
    stored = json.loads((folder / "run.json").read_bytes())
    assert stored["pretrained"].pop("blocks") == []
    (folder / "run.json").write_text(json.dumps(stored))
    run = aoc_app.load_run(folder)
    assert run.model.classes.in_features == run.model.backbone.num_features
    assert repeats(request_like(run, str(tiny)).record(), run.record)
    assert not repeats(probe().record, run.record)
