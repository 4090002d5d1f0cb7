"""Whether a run may lend the regions that another's training paints over."""

from typing import TYPE_CHECKING, cast

from aoc_app.core.checks import whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import DataInfo
from aoc_app.core.settings.flags import TrainConfig
from aoc_app.runs.record import WithoutRegions
from aoc_app.runs.run import load_run

if TYPE_CHECKING:
    from aoc_app.models.region_caps import RegionCaps


def regions_to_paint(config: TrainConfig, data: DataInfo) -> WithoutRegions | None:
    if not (config.without_region or config.regions_from):
        return None
    if not (config.without_region and config.regions_from):
        raise UserError(
            "Give both --without-region and --regions-from, the run whose region it is."
        )
    lender = load_run(config.regions_from)
    if not lender.offers("regions"):
        raise lender.lacks("regions")
    if not lender.record.finished:
        raise UserError(f"{lender.name} has not finished, so it cannot lend its regions.")
    if lender.record.data.channels != data.channels:
        raise UserError(f"{lender.name} takes images of other channels than {data.name} has.")
    last = cast("RegionCaps", lender.model).regions - 1
    regions = {whole_number("A region", number, 0, last) for number in config.without_region}
    return WithoutRegions(tuple(sorted(regions)), lender.name, lender.digest)
