"""The measures of Amblard and Michel (2013), each as a choice of columns."""

from typing import Literal, NamedTuple

from causalinfo.core.lags import Lagging
from causalinfo.core.query import Columns, Query, lagged, present

Side = Literal["past", "present"]


class Roles(NamedTuple):
    """The channels of the source block, the target block and the side information."""

    source: tuple[int, ...]
    target: tuple[int, ...]
    given: tuple[int, ...] = ()


class Measure(NamedTuple):
    """Which parts of the source a measure asks about. Where it asks only about the present, the past is given."""

    name: str
    source_past: bool
    source_present: bool

    def source(self, channels: tuple[int, ...], lags: tuple[int, ...]) -> Columns:
        return lagged(channels, (0,) * self.source_present + lags * self.source_past)

    def query(self, roles: Roles, lagging: Lagging, side: Side = "past") -> Query:
        source = self.source(roles.source, lagging.source)
        side_lags = (0,) * (checked_side(side) == "present") + lagging.given
        past = lagged(roles.source, lagging.source) + lagged(roles.target, lagging.target)
        return Query.of(source, present(roles.target), past + lagged(roles.given, side_lags))


TRANSFER_ENTROPY = Measure("transfer_entropy", source_past=True, source_present=False)
INSTANTANEOUS_EXCHANGE = Measure("instantaneous_exchange", source_past=False, source_present=True)
DIRECTED_INFORMATION = Measure("directed_information", source_past=True, source_present=True)
MEASURES = {each.name: each for each in (TRANSFER_ENTROPY, INSTANTANEOUS_EXCHANGE, DIRECTED_INFORMATION)}


def measure_named(name: str) -> Measure:
    if name not in MEASURES:
        raise ValueError(f"The measure is {name!r}. It must be one of {tuple(MEASURES)}.")
    return MEASURES[name]


def checked_side(side: Side) -> Side:
    if side not in ("past", "present"):
        raise ValueError(f"side is {side!r}. It must be 'past' or 'present'.")
    return side


def side_coupling(roles: Roles, lagging: Lagging) -> tuple[Query, Query]:
    """The side information's intrinsic and extrinsic coupling to the target; ΔI is their difference (Eq. 39)."""
    past = lagged(roles.target, lagging.target) + lagged(roles.given, lagging.given)
    side, target = present(roles.given), present(roles.target)
    return Query.of(side, target, past + lagged(roles.source, lagging.source)), Query.of(side, target, past)
