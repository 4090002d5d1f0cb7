"""The shipped region network's weights, in the form that `static/skin/region-network.js` reads."""

import base64
import copy
from typing import Any

from torch import Tensor, nn

from aoc_app.layers.regions.evidence import HALF_PRESENT
from aoc_app.layers.regions.poses import FAINT
from aoc_app.layers.routing.regions import PRIOR_WEIGHT, VARIANCE_FLOOR

RUN = "dermamnist/region-caps-tuned"


def _numbers(tensor: Tensor) -> Any:
    """Rounded well above float64's error, so that the built file is the same on every machine."""
    return tensor.numpy().round(7).tolist()


def _floats(tensor: Tensor) -> str:
    return base64.b64encode(tensor.numpy().astype("<f4").tobytes()).decode()


def _convolution(conv: nn.Conv2d) -> dict[str, Any]:
    """With no bias and no ReLU: here a batch norm follows the sum of two convolutions."""
    return {
        "weight": _floats(conv.weight.permute(0, 2, 3, 1)),
        "bias": [0] * conv.out_channels,
        "kernel": conv.kernel_size[0],
        "stride": conv.stride[0],
    }


def _norm(norm: Any) -> dict[str, Any]:
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    return {"gain": _numbers(gain), "shift": _numbers(norm.bias - gain * norm.running_mean)}


def _cbam(gate: Any) -> dict[str, Any]:
    layers = [part for part in gate.mlp if isinstance(part, nn.Linear)]
    return {
        "mlp": [{"weight": _numbers(one.weight), "bias": _numbers(one.bias)} for one in layers],
        "spatial": _numbers(gate.spatial.weight[0]),  # the mean's kernel, and the maximum's
    }


def browser_network(model: Any) -> dict[str, Any]:
    model = copy.deepcopy(model).double().requires_grad_(False)
    features, poses, evidence = model.features, model.poses, model.evidence
    octave = features.octave
    convolutions = {"stem": features.stem} | {
        name: part for name, part in octave.named_children() if isinstance(part, nn.Conv2d)
    }
    norms = {"stem": features.stem_norm, **octave.norms, "merge": octave.merge_norm}
    poses.place[:, 1:] *= poses.aligned
    return {
        "convolutions": {name: _convolution(conv) for name, conv in convolutions.items()},
        "norms": {name: _norm(norm) for name, norm in norms.items()},
        "gates": {name: _cbam(gate) for name, gate in octave.gates.items()},
        "poses": {
            "whitening": _numbers(poses.whitening.T),
            "textureScale": _numbers(poses.texture_scale),
            "place": _numbers(poses.place),
            "centre": _numbers(poses.centre),
            "faint": FAINT,
        },
        "em": {
            "iterations": model.routing.iterations,
            "priors": [
                {"mean": _numbers(mean), "variance": _numbers(variance), "share": _numbers(share)}
                for mean, variance, share in zip(*model.routing.prior, strict=True)
            ],
            "priorWeight": PRIOR_WEIGHT,
            "varianceFloor": VARIANCE_FLOOR / 100,
        },
        "evidence": {
            "first": [_floats(one.T) for one in evidence.first],
            "second": [_floats(one.T) for one in evidence.second],
            "bias": _numbers(evidence.bias),
            "halfPresent": HALF_PRESENT,
        },
    }
