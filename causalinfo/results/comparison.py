"""Several estimators on the same links."""

import html
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalinfo.results import text
from causalinfo.results.base import Result
from causalinfo.results.consensus import consensus_of
from causalinfo.results.drawing import drawn
from causalinfo.results.graph import Network
from causalinfo.results.links import as_html, as_text, formatted

_TEST_COLUMNS = ("value", "pvalue", "adjusted_pvalue")
_IGGC_COLUMNS = ("iggc", "iggc_nats")
_DISAGREEMENTS_PRINTED = 6
_LEGEND = "Each estimator's value [95% interval]; * marks a link that its own test found."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """`consensus` is the answer, and `comparison[name]` one estimator's network.

    All share their rows, lags and conditioning sets.
    """

    networks: Mapping[str, Network]
    left_out: Mapping[str, str]
    """Why each other estimator was left out, altogether or for some targets."""

    def __getitem__(self, name: str) -> Network:
        if name not in self.networks:
            reason = self.left_out.get(name, f"The comparison holds {tuple(self.networks)}.")
            raise KeyError(f"There is no {name!r} network. {reason}")
        return self.networks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.networks)

    def __len__(self) -> int:
        return len(self.networks)

    @cached_property
    def consensus(self) -> Network:
        """For each link: one p-value over all estimators, one value with its interval, and its `kind`."""
        return consensus_of(self.networks)

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The links that the consensus finds, as (source, target)."""
        return self.consensus.edges

    @property
    def estimators(self) -> tuple[str, ...]:
        return tuple(self.networks)

    @property
    def background(self) -> Any:
        """What the clock predicts of the channels, or None if that was not looked for."""
        return next((net.background for net in self.networks.values() if net.background), None)

    @property
    def iggc(self) -> xr.DataArray | None:
        """(source, target), from the neural estimator's fit; None without that estimator."""
        return self._diagnostic("iggc")

    def _diagnostic(self, name: str) -> xr.DataArray | None:
        return next(
            (net.diagnostics[name] for net in self.networks.values() if name in net.diagnostics), None
        )

    def by_link(self) -> pd.DataFrame:
        """The networks' own tables side by side: rows are (source, target), columns (estimator, quantity)."""
        return pd.concat({name: _by_link(net) for name, net in self.networks.items()}, axis=1)

    def _across(self, quantity: str) -> pd.DataFrame:
        """(link, estimator)."""
        links = self.by_link()
        return pd.DataFrame({name: links[name].get(quantity, np.nan) for name in self}, links.index)

    def to_frame(self) -> pd.DataFrame:
        """One row a link: each estimator's value in nats and p-values, IGGC, and which estimators found it.

        Then follow each estimator's interval, and the consensus in the columns that have no prefix.
        """
        links = self.by_link()
        frame = pd.DataFrame(
            {f"{name}_{column}": links[name, column] for name in self for column in _TEST_COLUMNS}
        )
        for name in _IGGC_COLUMNS:
            if (array := self._diagnostic(name)) is not None:
                frame[name] = array.to_series()
        found = self._across("significant").eq(True)
        frame["found_by"] = [", ".join(found.columns[row]) for row in found.to_numpy(bool)]
        ends = {f"{name}_{end}": links[name].get(end, np.nan) for name in self for end in ("low", "high")}
        return frame.assign(**ends).join(_by_link(self.consensus)).reset_index()

    @property
    def disagreements(self) -> pd.DataFrame:
        """The links where two estimators' intervals do not meet, with the `lower` and the `higher` of the two."""
        low, high = self._across("low"), self._across("high")
        apart = low.max(axis=1) > high.min(axis=1)
        ends = {"lower": high[apart].idxmin(axis=1), "higher": low[apart].idxmax(axis=1)}
        return pd.DataFrame(ends).reset_index()

    @property
    def agreement(self) -> pd.DataFrame:
        """For each two estimators, on the links that both cover: Spearman's `rank_correlation` of their values,
        and the `overlap` of their graphs, which is the links found by both over those found by either (1 if none).
        """
        links = self.by_link()
        pairs = list(combinations(self, 2))
        rows = [_agreement(links[first], links[second]) for first, second in pairs]
        index = pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
        return pd.DataFrame(rows, index, ["rank_correlation", "overlap"], dtype=float)

    @property
    def sharing_a_test(self) -> list[list[str]]:
        """The groups of estimators whose p-values are one and the same, so that they cannot confirm each other."""
        groups: dict[bytes, list[str]] = {}
        for name, network in self.networks.items():
            groups.setdefault(network.pvalue.values.tobytes(), []).append(name)
        return [names for names in groups.values() if len(names) > 1 and self.consensus.test]

    def to_dict(self) -> dict[str, Any]:
        from causalinfo.results.export import plain

        links = self.to_frame().to_dict("records")
        tables = {"edges": self.edges, "links": links, "agreement": self.agreement}
        return plain(tables | {"consensus": self.consensus}) | super().to_dict()

    def report(self, path: str | PathLike[str]) -> None:
        """Writes one self-contained HTML page: findings, disagreements, diagnostics and a methods paragraph."""
        from causalinfo.report import write

        write(self, path)

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes of all networks; those of some alone carry their estimators' names."""
        holders = _holders({name: net.notes for name, net in self.networks.items()})
        return tuple(
            note if names == ", ".join(self) else f"{names}: {note}" for note, names in holders.items()
        )

    def headline(self) -> str:
        net, n_links = self.consensus, len(self.consensus.to_frame())
        found = f"{len(net.edges)} of {n_links} links found ({net.criterion()})"
        return (
            f"{net.measure.replace('_', ' ').capitalize()} in nats, order {net.lags}, {net.n_rows:,} rows: "
            + (found if net.test else f"{n_links} links, not tested")
        )

    def ranked(self) -> pd.DataFrame:
        """`to_frame()` with the links that the consensus finds first, and then the strongest."""
        return self.to_frame().sort_values(["significant", "value"], ascending=False, kind="stable")

    def cells(self) -> pd.DataFrame:
        """Each estimator's value and interval as text, for the rows of `ranked()`."""
        frame = self.ranked()
        return pd.DataFrame({name: _cells(frame, name) for name in self}, frame.index)

    def summary(self) -> pd.DataFrame:
        """Each link as text, the leading ones first."""
        frame = self.ranked()
        columns = [frame[["source", "target"]], self.cells(), formatted(frame.filter(_IGGC_COLUMNS))]
        return pd.concat(columns, axis=1)

    def footer(self) -> str:
        lines, coupling = [], self.consensus.coupling
        if coupling and coupling.test:
            lines.append(f"Instantaneous coupling: {coupling.listing('↔')}")
        arrow, apart = "→" if self.consensus.directed else "↔", self.disagreements
        for source, target, lower, higher in apart.head(_DISAGREEMENTS_PRINTED).itertuples(index=False):
            lines.append(f"Disagreement on {source} {arrow} {target}: {lower} is clearly below {higher}.")
        if len(apart) > _DISAGREEMENTS_PRINTED:
            lines.append(
                f"... and on {len(apart) - _DISAGREEMENTS_PRINTED} more links; see `.disagreements`."
            )
        lines += [f"Left out, {name}: {reason}" for name, reason in self.left_out.items()]
        lines += [
            f"Note: {' and '.join(names)} share one test, so they find the same links; their values are their own."
            for names in self.sharing_a_test
        ]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def __str__(self) -> str:
        details = f"{_LEGEND}\n{as_text(self.summary())}"
        return "\n\n".join(filter(None, [self.headline(), drawn(self.consensus), details, self.footer()]))

    def _repr_html_(self) -> str:
        lead = f"<p><strong>{html.escape(self.headline())}</strong></p>"
        return f"{lead}<pre>{html.escape(drawn(self.consensus))}</pre>" + as_html(
            _LEGEND, self.summary(), self.footer()
        )


def _by_link(network: Network) -> pd.DataFrame:
    return network.to_frame().set_index(["source", "target"])


def _holders(statements: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Each distinct statement, with the estimators that make it."""
    holders: dict[str, list[str]] = {}
    for name, made in statements.items():
        for statement in made:
            holders.setdefault(statement, []).append(name)
    return {statement: ", ".join(names) for statement, names in holders.items()}


def _cells(frame: pd.DataFrame, name: str) -> list[str]:
    values = text.with_intervals(*(frame[f"{name}_{column}"] for column in ("value", "low", "high")))
    found = (name in names.split(", ") for names in frame["found_by"])
    return [value + ("*" if is_found else " ") for value, is_found in zip(values, found, strict=True)]


def _agreement(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, float]:
    shared = first["value"].notna() & second["value"].notna()
    if not shared.any():
        return np.nan, np.nan
    ranks = pd.DataFrame({0: first["value"][shared], 1: second["value"][shared]}).corr("spearman")
    found = np.array([each["significant"][shared].to_numpy(bool) for each in (first, second)])
    either = found.any(axis=0).sum()
    return ranks.iloc[0, 1], found.all(axis=0).sum() / either if either else 1.0
