"""A pretrained backbone sees the whole image, or says which size it needs."""

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from aoc_app import UserError
from aoc_app.core.settings.model import ModelSettings
from aoc_app.inference.logits import logits_of
from aoc_app.models.pretrained import Pretrained, checked_size

TRANSFORMER = "test_vit.r160_in1k"


def built(name, size=None):
    shape = {"in_channels": 1, "num_classes": 2, "image_size": 28}
    return Pretrained(**shape, settings=ModelSettings(), name=name, input_size=size).eval()


@pytest.mark.slow
def test_a_new_run_takes_only_sizes_that_the_patches_divide():
    with pytest.raises(UserError, match=r"patches of 14.*--input-size 56 or 70"):
        checked_size("vit_small_patch14_dinov2.lvd142m", 64)
    assert checked_size("vit_small_patch14_dinov2.lvd142m", 70) == 70
    assert checked_size("test_resnet.r160_in1k", 50) == 50
    assert built("test_convnext.r160_in1k", 40).size == 40  # as a stored run may have it


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape"), [("crossvit_tiny_240", (288, 14, 14)), ("coat_tiny", (456, 7, 7))]
)
def test_the_branches_of_a_backbone_are_joined(name, shape):
    with torch.no_grad():
        assert built(name).trace(torch.rand(1, 1, 28, 28)).features.shape == (1, *shape)


@pytest.mark.slow
def test_a_size_that_the_weights_cannot_take_is_named_as_the_cause(tmp_path, monkeypatch):
    create = timm.create_model

    def shallow(*arguments, **options):
        return create(*arguments, **options, depth=1, depth_token_only=1)

    monkeypatch.setattr(timm, "create_model", shallow)
    file = tmp_path / "model.safetensors"
    safetensors.torch.save_file(timm.create_model("cait_xxs24_224").state_dict(), file)
    with pytest.raises(UserError, match=r"cannot adapt.*to 112 pixels.*its own 224"):
        built("cait_xxs24_224", 112).load_pretrained(file)


def test_the_inference_batch_goes_by_the_backbones_size():
    model, batches = built(TRANSFORMER), []
    model.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    logits_of(model, np.zeros((6, 28, 28, 1), np.uint8))
    assert batches == [4, 2]
