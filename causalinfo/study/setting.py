"""The door of every verb: from what users pass to a design, its lags and the record of both."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

from causalinfo.core.design import Design
from causalinfo.core.lags import Lagging, Lags, LagsLike, is_automatic, require_positive_integer
from causalinfo.core.measures import Roles
from causalinfo.core.protocol import Estimator, Prepared
from causalinfo.core.query import Query, lagged, present
from causalinfo.core.signals import Evoked, Signals
from causalinfo.data.checks import remarks
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels, TimeSeries, as_series
from causalinfo.execution.run import Run
from causalinfo.selection.forward import select, singly
from causalinfo.selection.orders import PAST_LEVEL, Order, select_order
from causalinfo.study.mixing import mixing_notes

NodesLike = Channels | Mapping[str, Channels] | None


class Nodes(NamedTuple):
    """The nodes of a network, each a block of channels, and the nuisance channels."""

    names: tuple[str, ...]
    blocks: tuple[tuple[int, ...], ...]
    given: tuple[int, ...]
    one_link: bool = False  # only the link from node 0 to node 1 is asked about
    self_links: bool = False  # each node's own past is asked about too

    @property
    def channels(self) -> tuple[int, ...]:
        return tuple(chain.from_iterable(self.blocks))

    @property
    def roles(self) -> Roles:
        if self.one_link:
            return Roles(self.blocks[0], self.blocks[1], self.given)
        return Roles(self.channels, self.channels, self.given)


def open_pair(
    data: Any, source: Channels, target: Channels, given: Channels | None
) -> tuple[TimeSeries, Roles]:
    """Just the channels involved, and their roles."""
    series = as_series(data)
    blocks = [("source", series.positions(source)), ("target", series.positions(target))]
    series, numbered = involved(series, blocks, given)
    return series, Roles(*numbered)


def open_nodes(data: Any, channels: NodesLike, given: Channels | None) -> tuple[TimeSeries, Nodes]:
    """Just the channels involved, and the nodes: single channels, or a dict of region name to channels."""
    series = as_series(data)
    if isinstance(channels, Mapping):
        blocks = [(str(name), series.positions(block)) for name, block in channels.items()]
    else:
        nuisance = () if given is None or _means_rest(series, given) else series.positions(given)
        unstated = [position for position in range(series.n_channels) if position not in nuisance]
        blocks = [
            (series.names[p], (p,)) for p in (unstated if channels is None else series.positions(channels))
        ]
    if len(blocks) < 2:
        raise DataError(f"A network needs at least two nodes, and got {[name for name, _ in blocks]}.")
    series, numbered = involved(series, blocks, given)
    return series, Nodes(tuple(name for name, _ in blocks), tuple(numbered[:-1]), numbered[-1])


def open_links(
    data: Any, source: Channels | None, target: Channels | None, channels: NodesLike, given: Channels | None
) -> tuple[TimeSeries, Nodes]:
    """For verbs that take either one link, as nodes 0 and 1, or a whole network."""
    if source is None and target is None:
        return open_nodes(data, channels, given)
    if source is None or target is None or channels is not None:
        raise ValueError(
            "Give both `source` and `target` for one link, or neither (and `channels`) for all links."
        )
    series, roles = open_pair(data, source, target, given)
    names = tuple(", ".join(series.names[channel] for channel in block) for block in roles[:2])
    return series, Nodes(names, roles[:2], roles.given, one_link=True)


def _means_rest(series: TimeSeries, given: Channels) -> bool:
    if isinstance(given, str) and given == "rest" and "rest" in series.names:
        raise DataError("given='rest' is ambiguous, as a channel has that name. List the channels instead.")
    return isinstance(given, str) and given == "rest"


def involved(
    series: TimeSeries, blocks: list[tuple[str, tuple[int, ...]]], given: Channels | None
) -> tuple[TimeSeries, list[tuple[int, ...]]]:
    """The series cut down to the blocks and then `given`, with each one's new positions."""
    for role, block in blocks:
        if not block:
            raise DataError(f"{role!r} holds no channel. Name at least one.")
    if given is not None and _means_rest(series, given):
        used = {position for _, block in blocks for position in block}
        side = tuple(position for position in range(series.n_channels) if position not in used)
    else:
        side = () if given is None else series.positions(given)
    role_of: dict[int, str] = {}
    for role, block in (blocks := [*blocks, ("given", side)]):
        for position in block:
            if position in role_of:
                raise DataError(
                    f"Channel {series.names[position]!r} is in both {role_of[position]!r} and {role!r}. "
                    "Give each channel one role."
                )
            role_of[position] = role
    positions = iter(range(len(role_of)))
    return series.take(list(role_of)), [tuple(islice(positions, len(block))) for _, block in blocks]


@dataclass(frozen=True)
class Setting:
    """The rows and lags of one analysis."""

    design: Design
    lagging: Lagging
    order: Order
    run: Run
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        series: TimeSeries,
        roles: Roles,
        estimators: Sequence[Estimator],
        run: Run,
        *,
        lags: LagsLike,
        source_lags: Iterable[int] | None = None,
        target_lags: Iterable[int] | None = None,
        evoked: Evoked = "remove",
    ) -> "Setting":
        signals, notes = Signals(series, evoked), remarks(series)
        return cls.over(signals, notes, roles, estimators, run, lags, source_lags, target_lags)

    @classmethod
    def over(
        cls,
        signals: Signals,
        notes: tuple[str, ...],
        roles: Roles,
        estimators: Sequence[Estimator],
        run: Run,
        lags: LagsLike,
        source_lags: Iterable[int] | None = None,
        target_lags: Iterable[int] | None = None,
    ) -> "Setting":
        design, series = Design(signals, 0), signals.series
        exact = Lagging.of(1, source_lags, target_lags)
        if automatic := is_automatic(lags):
            if source_lags is not None and target_lags is not None and not roles.given:
                order = Order(max(exact.source + exact.target))
            else:
                wanted = lags if isinstance(lags, Lags) else Lags()
                order = select_order(design, wanted, estimators, roles.target, roles.source, run)
        else:
            order = Order(require_positive_integer("lags, unless 'auto' or Lags(...),", lags))
        if order.order >= series.lengths.max():
            design.at_depth(order.order).require_rows(2, "any estimate")
        lagging = Lagging.of(
            order.order,
            None if source_lags is None else exact.source,
            None if target_lags is None else exact.target,
        )
        design = design.at_depth(max(lagging.source + lagging.target + lagging.given * bool(roles.given)))
        design.require_rows(2, "any estimate")
        setting = cls(design, lagging, order, run, notes + order.notes + mixing_notes(design, roles))
        return setting.with_far_side_lags(roles) if automatic else setting

    def with_far_side_lags(self, roles: Roles) -> "Setting":
        """With those lags of the side information, out to the source's longest, that predict the target.

        A channel that relays a distant lag of the source would otherwise not be conditioned on there.
        """
        near = self.lagging.given
        if not (far := lagged(roles.given, range(len(near) + 1, max(self.lagging.source) + 1))):
            return self
        fixed = lagged(roles.target, self.lagging.target) + lagged(roles.given, near)
        found = sorted(
            {lag for _, lag in select(self.design, present(roles.target), fixed, singly(far), PAST_LEVEL)}
        )
        notes = (f"`given` was also taken at the lags {found}, which predict the target.",) * bool(found)
        return replace(self, lagging=self.lagging._replace(given=(*near, *found)), notes=self.notes + notes)

    def prepare(self, estimator: Estimator, queries: Sequence[Query]) -> Prepared:
        if reason := estimator.unsuitable(self.design, queries):
            raise DataError(reason)
        return estimator.prepare(self.design, self.run)

    def record(self, estimator: Estimator, notes: Iterable[str] = ()) -> dict[str, Any]:
        """The fields of a Finding, less `test` and `diagnostics`."""
        evoked = [
            "The mean over trials (the evoked response) was accounted for."
        ] * self.design.evoked_removed
        return {
            "estimator": estimator.name,
            "settings": repr(estimator),
            "lags": self.order.order,
            "source_lags": self.lagging.source,
            "target_lags": self.lagging.target,
            "lag_table": self._lag_table(),
            "n_rows": self.design.n_rows,
            "n_missing": self.design.n_missing,
            "seed": self.run.seed,
            "notes": tuple(dict.fromkeys([*self.notes, *evoked, *notes])),
        }

    def _lag_table(self) -> Any:
        if (scores := self.order.scores) is None:
            return None
        import xarray as xr

        return xr.DataArray(list(scores.values()), {"order": list(scores)}, "order")
