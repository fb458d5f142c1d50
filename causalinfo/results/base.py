"""What all results share."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_BACKGROUNDS_PRINTED = 4


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """Subclasses live in this package, are decorated like this class, and define `__str__`.

    A field may hold numbers, text, tuples, dicts with text keys, arrays, DataArrays and other results; all
    of these are saved. A field whose name starts with an underscore has a default and is not saved.
    """

    def to_frame(self) -> "pd.DataFrame":
        """The result as a table."""
        import pandas as pd

        scalars = {
            name: value for name, value in self.contents().items() if isinstance(value, str | int | float)
        }
        return pd.DataFrame([scalars])

    def to_dict(self) -> dict[str, Any]:
        """The result in the types of strict JSON: NaN becomes None, and infinity the text "inf"."""
        from causalinfo.results.export import plain

        return {name: plain(value) for name, value in self.contents().items()}

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Writes `to_frame()`, with names that a spreadsheet would run as formulas kept as text."""
        from causalinfo.results.export import write_table

        write_table(self.to_frame(), path)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a netCDF file that `causalinfo.load` reads back whole. An interrupted save changes nothing."""
        from causalinfo.results.storage import save

        save(self, path)

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draws the result and returns the matplotlib axes. `ax=` gives the axes to draw on."""
        from causalinfo.plot import draw

        return draw(self, *args, **options)

    def contents(self) -> dict[str, Any]:
        """The fields that are saved."""
        return {each.name: getattr(self, each.name) for each in fields(self) if not each.name.startswith("_")}

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Finding(Result):
    """A result that records how it was reached."""

    estimator: str
    settings: str
    lags: int
    source_lags: tuple[int, ...]
    target_lags: tuple[int, ...]
    lag_table: Any = None
    """The criterion at each order, as a DataArray, where the order was chosen from the data."""
    n_rows: int
    n_missing: int
    """How many windows were left out for holding a masked or missing sample."""
    test: str | None = None
    seed: int
    notes: tuple[str, ...] = ()
    background: Any = None
    """What the clock predicts of the channels, or None if that was not looked for."""
    diagnostics: Mapping[str, Any] = field(default_factory=dict)

    def method(self) -> str:
        """One line that says how the result was reached."""
        parts = [self.estimator, self._lags_text(), f"{self.n_rows:,} rows"]
        parts += [f"{self.n_missing:,} left out"] * (self.n_missing > 0) + [f"test: {self.test}"] * bool(
            self.test
        )
        return ", ".join(part for part in parts if part)

    def footer(self) -> str:
        found = self.background.lines() if self.background else []
        if len(found) > _BACKGROUNDS_PRINTED:
            found[_BACKGROUNDS_PRINTED:] = ["more channels: see `.background`"]
        lines = [f"({self.method()})", *(f"Background of {line}" for line in found)]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def _lags_text(self) -> str:
        if not self.source_lags == self.target_lags == tuple(range(1, self.lags + 1)):
            return f"source lags {list(self.source_lags)}, target lags {list(self.target_lags)}"
        chosen = " (chosen)" if self.lag_table is not None else ""
        return f"order {self.lags}{chosen}" if self.lags else ""
