"""A run that holds a network's weights. Torch is loaded only when the network must run."""

from __future__ import annotations

import hashlib
import inspect
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aoc_app.core.devices import before_a_model
from aoc_app.core.errors import Lacking, UserError
from aoc_app.inference.splits import model_features, model_logits
from aoc_app.models.plugins import plugin_problems
from aoc_app.models.registry import build_model, variant_has
from aoc_app.runs.kind import PARTS, Kind
from aoc_app.runs.record import RECORD
from aoc_app.runs.run import WEIGHTS, Run

if TYPE_CHECKING:
    import pandas as pd

    from aoc_app.core.arrays import Logits
    from aoc_app.models.base import Classifier
    from aoc_app.runs.kind import Reader


class Weights(Kind):
    file = WEIGHTS
    logits = staticmethod(model_logits)
    features = staticmethod(model_features)

    def load(self, run: Run) -> Classifier:
        return run.model

    def offers(self, part: str, split: str | None = None) -> bool:
        asked = "model" if part in ("predictions", "new images") else part
        return part == "training" or variant_has(self.record.variant, asked)

    def _absent_plugin(self) -> Lacking | None:
        record = self.record
        if not record.plugin or self.offers("model"):
            return None
        where = f"the plug-in {record.plugin}, which is not installed. Install it"
        if record.plugin == "__main__":
            where = "a script or notebook, and is not registered here. Make a plug-in of it"
        advice = f"The variant {record.variant} comes from {where} to run this model."
        return Lacking(" ".join([advice, *plugin_problems()]))

    def lacks(self, run: Run, part: str) -> Lacking:
        hint = " Register it with a `feature_layer`." if part == "features" else ""
        if part == "routing" and self.offers("regions"):
            return Lacking(f"{self.record.variant} routes to regions, and has no class capsules.")
        return self._absent_plugin() or Lacking(
            f"{self.record.variant} has no {PARTS[part]}.{hint}"
        )

    def new_model(self, **options: Any) -> Classifier:
        if absent := self._absent_plugin():
            raise absent
        data, options = self.record.data, asdict(self.record.model) | options
        shape = data.channels, len(data.class_names)
        return build_model(self.record.variant, *shape, image_size=data.size, **options)

    def model(self, run: Run) -> Classifier:
        before_a_model()
        import safetensors.torch

        model, path = self.new_model(), run.weights_file
        try:
            model.load_state_dict(safetensors.torch.load(run.weights))
        except safetensors.SafetensorError as error:
            raise UserError(f"{path} is damaged: {error}.") from error
        except RuntimeError as error:
            raise UserError(f"{path} does not fit the model that {RECORD} describes.") from error
        return model.eval()

    def predict(self, run: Run, read: Reader, table: pd.DataFrame, device: str = "auto") -> Logits:
        images = read(self.record.data)  # a bad file should not wait for torch
        from aoc_app.inference.logits import logits_at_once, on_free_device

        return on_free_device(run.model, lambda model: logits_at_once(model, images), device)

    def code_digest(self, run: Run) -> str | None:
        """A plug-in's code may change under the same weights."""
        if not (self.record.plugin and self.offers("model")):
            return None
        import torch

        data, digest = self.record.data, hashlib.sha256()
        for name in sorted({type(part).__module__ for part in run.model.modules()}):
            with suppress(KeyError, OSError, TypeError):  # a notebook's classes have no file
                if not name.startswith(("torch.", "aoc_app.")):
                    digest.update(Path(inspect.getfile(sys.modules[name])).read_bytes())
        # Its answers show a change wherever that was made, such as in a function that it calls.
        shape, random = (4, data.channels, data.size, data.size), torch.Generator().manual_seed(0)
        with torch.inference_mode():
            digest.update(run.model(torch.rand(shape, generator=random)).numpy().tobytes())
        return digest.hexdigest()

    @property
    def settings(self) -> dict[str, object]:
        record = self.record
        return {
            "variant": record.variant,
            "recipe": record.recipe,
            "seed": record.seed,
            **asdict(record.model) | asdict(record.training) | record.versions,
            "selected epoch": record.selected_epoch,
            "device": record.device,
        }


KIND = Weights
