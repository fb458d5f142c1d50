"""Several estimators on the same links."""

from collections.abc import Iterator, Mapping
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
        holders: dict[str, list[str]] = {}
        for name, net in self.networks.items():
            for note in net.notes:
                holders.setdefault(note, []).append(name)
        return tuple(
            note if len(names) == len(self) else f"{', '.join(names)}: {note}"
            for note, names in holders.items()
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
        frame = self.to_frame()
        rank = (
            frame.filter(regex="(?<!adjusted)_pvalue$").min(axis=1) - frame["found_by"].str.split().str.len()
        )
        frame = frame.loc[rank.sort_values(kind="stable").index]
        cells = {name: list(map(_cell, frame[f"{name}_value"], frame[f"{name}_pvalue"])) for name in self}
        rest = frame.filter([*_IGGC_COLUMNS, "found_by"])
        return frame[["source", "target"]].assign(**cells).join(formatted(rest))

    def footer(self) -> str:
        lines = [
            f"Instantaneous coupling, {name}: {net.coupling.listing('↔', most=4)}"
            for name, net in self.networks.items()
            if net.coupling and net.coupling.test
        ]
        lines += [f"Left out, {name}: {reason}" for name, reason in self.left_out.items()]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def __str__(self) -> str:
        agreement = as_text(self.agreement.reset_index())
        parts = [
            self.headline(),
            as_text(self.summary()),
            agreement and f"Agreement\n{agreement}",
            self.footer(),
        ]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        agreement = as_html("Agreement", self.agreement.reset_index(), self.footer())
        return as_html(self.headline(), self.summary(), "") + agreement


def _cell(value: float, pvalue: float) -> str:
    if np.isnan(value):
        return ""
    return text.number(value) + ("" if np.isnan(pvalue) else f" ({text.p_equals(pvalue)})")


def _agreement(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, float]:
    shared = first["value"].notna() & second["value"].notna()
    if not shared.any():
        return np.nan, np.nan
    ranks = pd.DataFrame({0: first["value"][shared], 1: second["value"][shared]}).corr("spearman")
    found = np.array([each["significant"][shared].to_numpy(bool) for each in (first, second)])
    either = found.any(axis=0).sum()
    return ranks.iloc[0, 1], found.all(axis=0).sum() / either if either else 1.0
