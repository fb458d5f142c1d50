"""The mixed causality graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from causalinfo.results.links import Links

if TYPE_CHECKING:
    import networkx as nx

_SHOWN_DIAGNOSTICS = ("low", "high", "kind", "estimator", "sign", "bits_per_spike")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Network(Links):
    """Every link between the nodes, as (source, target) arrays with NaN on the diagonal; `value` is in nats.

    `diagnostics` holds what the estimator reports of each link, as arrays of the same form.
    """

    side: str
    conditioning: str
    """What each link is conditioned on: "full" (all other nodes), "parents" or "pairwise"."""
    parents: Mapping[str, tuple[tuple[str, int], ...]] | None = None
    """Each node's parents as (channel, lag), where they were searched for."""
    delay: xr.DataArray | None = None
    """The lag at which the search found each source strongest; NaN where it found none."""
    coupling: "Network | None" = None
    """The undirected, instantaneous edges. They are corrected as a family of their own."""
    time_reversed: "Network | None" = None
    """The net value less that of the reversed recording, which sensor mixing leaves at zero."""

    @property
    def nodes(self) -> list[str]:
        return self.value["source"].values.tolist()

    @property
    def directed(self) -> bool:
        return self.measure != "instantaneous_exchange"

    @property
    def low(self) -> xr.DataArray | None:
        """The lower end of each value's 95% interval. Only the networks of a comparison have intervals."""
        return self.diagnostics.get("low")

    @property
    def high(self) -> xr.DataArray | None:
        """The upper end of that interval."""
        return self.diagnostics.get("high")

    @property
    def kind(self) -> xr.DataArray | None:
        """In a consensus, whether each link that was found is "linear", "curved" or on the "variance"."""
        return self.diagnostics.get("kind")

    @property
    def net(self) -> xr.DataArray:
        """Each value less the one in the opposite direction."""
        return self.value - self.value.values.T

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The significant links as (source, target)."""
        found = self.to_frame().query("significant")
        return list(zip(found["source"], found["target"], strict=True))

    def to_frame(self) -> pd.DataFrame:
        """One row for each link; for an undirected measure, one for each pair."""
        frame = super().to_frame()
        if self.directed:
            return frame
        position = {name: i for i, name in enumerate(self.nodes)}
        return frame[frame["source"].map(position) < frame["target"].map(position)].reset_index(drop=True)

    def _columns(self) -> dict[str, xr.DataArray]:
        shown = {name: self.diagnostics[name] for name in _SHOWN_DIAGNOSTICS if name in self.diagnostics}
        return super()._columns() | ({} if self.delay is None else {"delay": self.delay}) | shown

    def to_networkx(self) -> "nx.Graph":
        """The significant links, with the columns of `to_frame` as their data: a DiGraph, or a Graph for coupling."""
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(self.nodes)
        for row in self.to_frame().query("significant").drop(columns="significant").to_dict("records"):
            graph.add_edge(row.pop("source"), row.pop("target"), weight=row["value"], **row)
        return graph

    def footer(self) -> str:
        extras = [
            ("Instantaneous coupling", self.coupling, "↔"),
            ("Robust to time reversal", self.time_reversed, "→"),
        ]
        lines = [f"{title}: {each.listing(arrow)}" for title, each, arrow in extras if each and each.test]
        return "\n".join([*lines, super().footer()])

    def listing(self, arrow: str, most: int = 8) -> str:
        """The significant links in one line."""
        edges = [f"{source} {arrow} {target}" for source, target in self.edges]
        return ", ".join(edges[:most]) + f" and {len(edges) - most} more" * (len(edges) > most) or "none"

    def method(self) -> str:
        others = {"full": "all other nodes", "parents": "each target's other parents", "pairwise": ""}
        given = " and ".join(filter(None, [others[self.conditioning], ", ".join(self.given)]))
        return f"{super().method()}, {f'given {given}' if given else 'pairwise'}"
