"""A run that is made from others. It holds copies of their weights, so it outlives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aoc_app.core.errors import Lacking, UserError
from aoc_app.inference.kinds.weights import Weights
from aoc_app.runs.kind import PARTS, Kind, kind_of
from aoc_app.runs.record import RECORD, Combination, Member
from aoc_app.runs.run import Run

if TYPE_CHECKING:
    from aoc_app.core.settings.data import DataInfo
    from aoc_app.models.base import Classifier


def history(how: Combination, data: DataInfo) -> list[str]:
    """What was done, and then what a reader must know of each run."""
    names = " and ".join(member.name for member in how.members)
    steps = [f"the mean of {names}" if len(how.members) > 1 else names]
    if how.views:
        views = ["quarter turns"] * data.turn + ["mirror images"] * data.mirror
        steps.append(f"averaged over {' and '.join(views)}")
    if how.lender:
        regions = " and ".join(f"region {region}" for region in how.without_regions)
        steps.append(f"with {regions} of {how.lender.name} painted over first")
    members = [*how.members, *filter(None, [how.lender])]
    theirs = dict.fromkeys(f"In {one.name}: {note}" for one in members for note in one.notes)
    return [f"Combined with no training: {', '.join(steps)}.", *theirs]


class CombinedWeights(Weights):
    @property
    def _how(self) -> Combination:
        assert self.record.combined
        return self.record.combined

    @property
    def _members(self) -> list[Kind]:
        return [kind_of(member.record) for member in self._how.members]

    def offers(self, part: str, split: str | None = None) -> bool:
        whole = all(member.offers("model") for member in self._members)
        return whole and part in ("model", "predictions", "new images")

    def lacks(self, run: Run, part: str) -> Lacking:
        if absent := [member for member in self._members if not member.offers("model")]:
            return absent[0].lacks(run, "model")
        # It has a model, so whoever asks for one wants a network to train.
        missing = "network to train" if part in ("model", "training") else PARTS[part]
        return Lacking(f"{run.name} combines other runs, and has no {missing} of its own.")

    def new_model(self, **options: Any) -> Classifier:
        from aoc_app.models.combined import Combined

        how, data = self._how, self.record.data
        outliner = kind_of(how.lender.record).new_model() if how.lender else None
        alike = {member.record.data.class_names for member in how.members} == {data.class_names}
        if not alike or not set(how.without_regions) <= set(range(getattr(outliner, "regions", 0))):
            raise UserError(f"{RECORD} is damaged: its members or regions do not fit the run.")
        return Combined(
            [member.new_model() for member in self._members],
            mirror=how.views and data.mirror,
            turn=how.views and data.turn,
            outliner=outliner,
            without=how.without_regions,
        )

    @property
    def architecture(self) -> str:
        def of(member: Member | None) -> str | None:
            return kind_of(member.record).architecture if member else None

        how, data = self._how, self.record.data
        views = (data.mirror, data.turn) if how.views else None
        return repr(([*map(of, how.members)], views, of(how.lender), how.without_regions))

    @property
    def settings(self) -> dict[str, object]:
        return {"made from": self.notes[0]}

    @property
    def notes(self) -> list[str]:
        return history(self._how, self.record.data)

    @property
    def notes_as_teacher(self) -> list[str]:
        theirs = [note for member in self._members for note in member.notes_as_teacher]
        return list(dict.fromkeys([self.notes[0], *theirs]))


KIND = CombinedWeights
