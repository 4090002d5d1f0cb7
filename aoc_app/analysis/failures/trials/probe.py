from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Self

import numpy as np

from aoc_app.analysis.failures.trials.base import Change, Outcome, Trial
from aoc_app.analysis.failures.trials.bench import Bench, overlap
from aoc_app.analysis.failures.trials.cost import backbone_seconds, cost_beside, seconds_an_image
from aoc_app.core.access import require_writable
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import training_rows
from aoc_app.inference.cache import Arrays
from aoc_app.inference.splits import has_features, model_features
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.probes import find_probe, probe_request
from aoc_app.runs.creating.request import Request
from aoc_app.runs.run import Run
from aoc_app.runs.status import STOP, Progress, Stopped
from aoc_app.runs.trained_on import trained_rows

_START_UP = 20  # seconds
_MOST_KEPT = 30_000  # training images' features, shared equally among the classes
_COMPONENTS = 384  # of them; all of a wide backbone's would not fit in the cache


def main_components(train: np.ndarray, val: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the standardised features, as the training images have them."""
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    reduce = PCA(min(_COMPONENTS, *train.shape), iterated_power=2, random_state=0)
    fitted = make_pipeline(StandardScaler(), reduce).fit(train)
    return fitted.transform(train), fitted.transform(val)


@dataclass(frozen=True, eq=False)
class Probe(Trial):
    """The mean with a linear head on a pretrained backbone, which is a run of its own."""

    kind, priority = "probe", 4

    originals: bool
    request: Request
    probe: Run | None  # once it has been started

    @classmethod
    def each(cls, bench: Bench) -> list[Self]:
        """At the run's size, and on any larger originals. The run may be the first itself."""
        run, dataset, found = bench.run, bench.dataset, []
        for originals in (False, True):
            if request := probe_request(run, dataset, originals):
                itself = run.record.training.frozen and not originals
                probe = run if itself else find_probe(run, dataset, originals)
                found.append(cls(bench, originals, request, probe))
        return found

    @classmethod
    def propose(cls, bench: Bench) -> list[Self]:
        return [one for one in cls.each(bench) if not (one.probe and overlap(one.probe, bench.run))]

    @property
    def tells(self) -> str:
        return "it needs better features" + ", or more pixels" * self.originals

    @property
    def words(self) -> str:
        size = self.bench.dataset.info.size
        images = "on the originals" if self.originals else f"at {size} pixels"
        return f"A pretrained probe {images}" + (f": {self.probe.name}" if self.probe else "")

    @property
    def work(self) -> str:
        return "probe" + " on the originals" * self.originals

    @property
    def key(self) -> object:
        """The same for the trials that share its features."""
        return self.work, self.bench.key, self.probe and self.bench.state_of(self.probe)

    @property
    def trains(self) -> bool:
        return not (self.probe and self.probe.record.finished)

    @property
    def seconds(self) -> float:
        images = sum(map(len, self.bench.dataset.labels.values()))
        if self.trains or not self.probe:
            return _START_UP + images * backbone_seconds(self.request.input_size or 0)
        return 0 if has_features(self.probe, "train") else images * seconds_an_image(self.probe)

    @property
    def needs(self) -> str:
        return "" if self.probe else "it downloads the backbone's weights once"

    @property
    def lacks(self) -> str:
        return "" if find_spec("timm") else "It needs timm. Install that with: pip install timm"

    def ready(self, report: ProgressCallback | None) -> Self:
        if not self.trains:
            return self
        require_writable("Training a probe")
        from aoc_app.training import loop
        from aoc_app.training.process_group import join_process_group

        probe = find_probe(self.bench.run, self.bench.dataset, self.originals)
        probe = probe or create_run(replace(self.request, dataset=self.request.load().info.source))
        if probe.record.finished:
            return replace(self, probe=probe)
        (probe.folder / STOP).unlink(missing_ok=True)

        def listen(progress: Progress, _: object) -> None:
            if report:
                report(progress.fraction)

        try:
            with join_process_group(self.request.device) as group:
                return replace(self, probe=loop.train(probe.folder, group, listen))
        except (Stopped, KeyboardInterrupt):
            (probe.folder / STOP).touch()  # or Train would show it as failed
            raise

    def compute(self, report: ProgressCallback | None) -> Arrays:
        assert self.probe
        probe, own = self.probe, self.probe.dataset()
        rows, labels = trained_rows(probe.record, own.labels["train"]), own.labels["train"]
        classes = len(probe.class_names)
        rows = rows[training_rows(labels[rows], (_MOST_KEPT // classes,) * classes)]
        train, val = main_components(
            model_features(probe, own, "train", report)[rows],
            model_features(probe, own, "val", None)[self.bench.parts[0].rows],
        )
        return {
            "training features": train,
            "training labels": labels[rows],
            "features": val,
            "logits": self.bench.mean_with(probe, None),
        }

    def outcomes(self, found: Arrays, c: int) -> list[Outcome]:
        assert self.probe
        cost, change = cost_beside(self.bench.run, self.probe), Change((self.probe.name,))
        return [Outcome(self.words, found["logits"], cost, change)]
