"""Makes missing splits: stratified, seeded, with each group together, and as they were before."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int, Shaped

from aoc_app.core.arrays import Labels
from aoc_app.core.settings.data import SPLITS

HELD_OUT = 0.15  # the default share of each split that is made
SplitNames = Shaped[np.ndarray, " image"]
# When more of the images than this lie in groups that an earlier import divided, the groups are
# new. They are dealt afresh, since moving them all to training would empty the other splits.
_FEW_DIVIDED = 0.05


def linked(keys: Iterable[Iterable[Hashable]]) -> Int[np.ndarray, " image"]:
    """A number for each image. Images that share a key, even through others, have the same."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and seldom needed

    sets, holder = DisjointSet(), dict[Hashable, int]()
    for row, own in enumerate(keys):
        sets.add(row)
        for key in own:
            sets.merge(holder.setdefault(key, row), row)
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(sets[row], len(numbers)) for row in range(len(sets))], int)


def _filled(
    taken: Float[np.ndarray, "split class"],
    adding: Int[np.ndarray, " class"],
    room: Float[np.ndarray, "split class"],
) -> Float[np.ndarray, "split class"]:
    """The share of its room that each split would use, halfway through adding a group. One that
    lacks a class counts as empty, however large the group."""
    return np.where(taken > 0, taken + adding / 2, 0) / room


def make_splits(
    labels: Labels,
    groups: Int[np.ndarray, " image"],
    shares: Mapping[str, float],
    earlier: Sequence[str | None] | None = None,
    resize: bool = False,
) -> SplitNames:
    """Each image's split: "train", or one of those in `shares`.

    A group stays in its `earlier` split; with `resize`, only while that split has room. For the
    others, scikit-learn's grouped splitter can leave a rare class out of training, so this one is
    greedy: large groups go first, each to the split that lacks its classes most.
    """
    names = [name for name in SPLITS if name == "train" or name in shares]
    totals = np.bincount(labels).clip(1)
    room = (
        np.array([shares.get(name, 1 - sum(shares.values())) for name in names])[:, None] * totals
    )
    members: dict[int, list[int]] = {}
    for row, group in enumerate(groups.tolist()):
        members.setdefault(group, []).append(row)
    unshuffled = list(members.values())
    shuffled = [unshuffled[i] for i in np.random.RandomState(0).permutation(len(unshuffled))]
    before = [
        {at for at, name in enumerate(names) for row in rows if earlier and earlier[row] == name}
        for rows in shuffled
    ]
    divided = sum(len(rows) for rows, was in zip(shuffled, before, strict=True) if len(was) > 1)
    regrouped = divided > _FEW_DIVIDED * len(labels)
    taken, chosen, free = np.zeros_like(room), np.zeros(len(labels), int), []
    for rows, was in zip(shuffled, before, strict=True):
        mine = np.bincount(labels[rows], minlength=len(totals))
        split = min(was, default=0)  # training comes first: what was trained on is never tested
        full = resize and (_filled(taken, mine, room)[split, mine > 0] > 1).any()
        if not was or full or (regrouped and len(was) > 1):
            free.append(rows)
        else:
            taken[split] += mine
            chosen[rows] = split
    for rows in sorted(free, key=len, reverse=True):
        mine = np.bincount(labels[rows], minlength=len(totals))
        filled = _filled(taken, mine, room)
        split = int((filled @ (mine / totals)).argmin()) if taken[0, mine > 0].all() else 0
        taken[split] += mine
        chosen[rows] = split
    return np.array(names)[chosen]
