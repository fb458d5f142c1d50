"""Several estimators on the same links."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalinfo.results import text
from causalinfo.results.base import Result
from causalinfo.results.graph import Network
from causalinfo.results.links import as_html, as_text, formatted

_TEST_COLUMNS = ("value", "pvalue", "adjusted_pvalue")
_IGGC_COLUMNS = ("iggc", "iggc_nats")
_LEGEND = "Each cell is the value (and its p-value); * marks a link that the estimator found."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """`comparison[name]` is one estimator's network. All share their rows, lags and conditioning sets."""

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
        frames = {name: net.to_frame().set_index(["source", "target"]) for name, net in self.networks.items()}
        return pd.concat(frames, axis=1)

    def to_frame(self) -> pd.DataFrame:
        """One row a link: each estimator's value in nats and p-values, IGGC, and which estimators found it."""
        links = self.by_link()
        frame = pd.DataFrame(
            {f"{name}_{column}": links[name, column] for name in self for column in _TEST_COLUMNS}
        )
        for name in _IGGC_COLUMNS:
            if (array := self._diagnostic(name)) is not None:
                frame[name] = array.to_series()
        found = links.xs("significant", axis=1, level=1).eq(True)
        frame["found_by"] = [", ".join(found.columns[row]) for row in found.to_numpy(bool)]
        return frame.reset_index()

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

    def to_dict(self) -> dict[str, Any]:
        from causalinfo.results.export import plain

        tables = {"links": self.to_frame().to_dict("records"), "agreement": self.agreement}
        return plain(tables) | super().to_dict()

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
        first = self[self.estimators[0]]
        found = int((self.to_frame()["found_by"] != "").sum())
        return (
            f"{first.measure.replace('_', ' ').capitalize()} in nats, order {first.lags}, {first.n_rows:,} rows: "
            f"{found} of {len(self.by_link())} links found ({first.criterion()})"
        )

    def summary(self) -> pd.DataFrame:
        """Each link as text, those that most estimators found first."""
        links = self.by_link()
        found, pvalues = (links.xs(column, axis=1, level=1) for column in ("significant", "pvalue"))
        found = found.eq(True)
        cells = {name: list(map(_cell, links[name, "value"], pvalues[name], found[name])) for name in self}
        frame = self.to_frame()
        frame = frame[["source", "target"]].assign(**cells).join(formatted(frame.filter(_IGGC_COLUMNS)))
        return frame.iloc[np.lexsort([pvalues.min(axis=1), -found.sum(axis=1)])]

    def footer(self) -> str:
        lines = [
            f"Instantaneous coupling, {names}: {edges}"
            for edges, names in _holders(
                {
                    name: [net.coupling.listing("↔", most=4)]
                    for name, net in self.networks.items()
                    if net.coupling and net.coupling.test
                }
            ).items()
        ]
        lines += [f"Left out, {name}: {reason}" for name, reason in self.left_out.items()]
        lines += [
            f"Note: {first} and {second} share one test, so they find the same links; their values are their own."
            for first, second in combinations(self, 2)
            if self[first].test and self[first].pvalue.equals(self[second].pvalue)
        ]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def __str__(self) -> str:
        agreement = as_text(self.agreement.reset_index())
        parts = [
            self.headline(),
            f"{as_text(self.summary())}\n{_LEGEND}",
            agreement and f"Agreement\n{agreement}",
            self.footer(),
        ]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        agreement = as_html("Agreement", self.agreement.reset_index(), self.footer())
        return as_html(self.headline(), self.summary(), _LEGEND) + agreement


def _holders(statements: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Each distinct statement, with the estimators that make it."""
    holders: dict[str, list[str]] = {}
    for name, made in statements.items():
        for statement in made:
            holders.setdefault(statement, []).append(name)
    return {statement: ", ".join(names) for statement, names in holders.items()}


def _cell(value: float, pvalue: float, found: bool) -> str:
    if np.isnan(value):
        return ""
    tested = "" if np.isnan(pvalue) else f" ({text.probability(pvalue)})"
    return text.number(value) + tested + ("*" if found else " ")


def _agreement(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, float]:
    shared = first["value"].notna() & second["value"].notna()
    if not shared.any():
        return np.nan, np.nan
    ranks = pd.DataFrame({0: first["value"][shared], 1: second["value"][shared]}).corr("spearman")
    found = np.array([each["significant"][shared].to_numpy(bool) for each in (first, second)])
    either = found.any(axis=0).sum()
    return ranks.iloc[0, 1], found.all(axis=0).sum() / either if either else 1.0
