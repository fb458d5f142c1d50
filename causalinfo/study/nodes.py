"""From the channels that users name to nodes and roles."""

from collections.abc import Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

from causalinfo.core.measures import Roles
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels, TimeSeries, as_series
from causalinfo.study.size import require_room_for_links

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
    def n_links(self) -> int:
        return 1 if self.one_link else len(self.names) * (len(self.names) - 1)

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
    require_room_for_links(len(blocks) * (len(blocks) - 1))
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
