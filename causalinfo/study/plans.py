"""The query behind each link of a network."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from causalinfo.core.lags import Lagging
from causalinfo.core.measures import INSTANTANEOUS_EXCHANGE, Measure, Roles, Side, checked_side
from causalinfo.core.query import Column, Columns, Query, lagged, present
from causalinfo.study.nodes import Nodes


class Link(NamedTuple):
    source: int  # a node's position
    target: int
    query: Query


class Plan(NamedTuple):
    """An undirected measure has one link for each pair of nodes."""

    measure: Measure
    side: Side
    conditioning: str
    links: list[Link]
    parents: Mapping[int, Columns] | None = None  # by target node, the strongest first


def cells(links: Sequence[Link]) -> tuple[np.ndarray, np.ndarray]:
    """The index of these links in a (source, target) array."""
    return np.array([link.source for link in links]), np.array([link.target for link in links])


def node_pairs(nodes: Nodes, measure: Measure, kinds: tuple[str, ...]) -> Iterable[tuple[int, int]]:
    """(source, target). An undirected pair is turned by kind and name, so the channels' order plays no part."""
    positions = range(len(nodes.names))
    if nodes.one_link:
        return [(0, 1)]
    if measure != INSTANTANEOUS_EXCHANGE:
        return product(positions, positions) if nodes.self_links else permutations(positions, 2)
    return combinations(
        sorted(positions, key=lambda node: (kinds[nodes.blocks[node][0]], nodes.names[node])), 2
    )


def pairwise_plan(
    nodes: Nodes, lagging: Lagging, measure: Measure, side: Side, kinds: tuple[str, ...]
) -> Plan:
    links = [
        Link(
            source,
            target,
            measure.query(Roles(nodes.blocks[source], nodes.blocks[target], nodes.given), lagging, side),
        )
        for source, target in node_pairs(nodes, measure, kinds)
    ]
    return Plan(measure, side, "pairwise", links)


def full_plan(nodes: Nodes, lagging: Lagging, measure: Measure, side: Side, kinds: tuple[str, ...]) -> Plan:
    """Each link given all other channels. Equal scopes are one object."""
    channels = nodes.channels + nodes.given
    everything = frozenset(lagged(channels, (0,) * (checked_side(side) == "present") + lagging.given))
    targets = [present(block) for block in nodes.blocks]
    sources = [measure.source(block, lagging.source) for block in nodes.blocks]
    distinct: dict[frozenset[Column], frozenset[Column]] = {}
    scopes = [everything.difference(now).union(source) for now, source in zip(targets, sources, strict=True)]
    scopes = [distinct.setdefault(scope, scope) for scope in scopes]
    pairs = node_pairs(nodes, measure, kinds)
    return Plan(
        measure, side, "full", [Link(s, t, Query(sources[s], targets[t], scopes[s])) for s, t in pairs]
    )
