"""What networks, time courses and contrasts share: labelled arrays of values and their tests."""

import html
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from causalinfo.results import text
from causalinfo.results.base import Finding

ROWS_SHOWN = 30
_CORRECTION_NAMES = {
    "fdr": "false discovery rate",
    "holm": "Holm, family-wise",
    "bonferroni": "Bonferroni, family-wise",
    "max": "maximum statistic, family-wise",
    "cluster": "cluster mass, family-wise",
    "none": "uncorrected",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Links(Finding):
    """`value`, `pvalue`, `adjusted_pvalue` and `significant` share their dims. NaN marks what was not asked."""

    measure: str
    given: tuple[str, ...]
    value: xr.DataArray
    pvalue: xr.DataArray
    adjusted_pvalue: xr.DataArray
    significant: xr.DataArray
    alpha: float
    correction: str

    def to_frame(self) -> pd.DataFrame:
        """One row for each value."""
        arrays = xr.Dataset(self._columns())
        arrays = arrays.expand_dims([name for name in ("source", "target") if name not in arrays.dims])
        frame = arrays.to_dataframe(list(dict.fromkeys(["source", "target", *self.value.dims]))).reset_index()
        return frame[frame["value"].notna()].reset_index(drop=True)

    def _columns(self) -> dict[str, xr.DataArray]:
        return {name: getattr(self, name) for name in ("value", "pvalue", "adjusted_pvalue", "significant")}

    def criterion(self) -> str:
        """What `significant` means here."""
        return f"{_CORRECTION_NAMES[self.correction]}, {self.alpha:g}"

    def headline(self) -> str:
        name, asked = self.measure.replace("_", " "), len(self.to_frame())
        if self.test is None:
            return f"{name.capitalize()}: {asked} values, not tested"
        return f"{name.capitalize()}: {len(self.summary())} of {asked} significant ({self.criterion()})"

    def summary(self) -> pd.DataFrame:
        """The rows worth printing: the significant ones, or all if there was no test; largest first."""
        frame = self.to_frame()
        frame = frame[frame.pop("significant") | (self.test is None)].dropna(axis=1, how="all")
        return frame.sort_values("value", key=abs, ascending=False, kind="stable") if len(frame) else frame

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.headline(), as_text(self.summary()), self.footer()]))

    def _repr_html_(self) -> str:
        return as_html(self.headline(), self.summary(), self.footer())


def formatted(frame: pd.DataFrame) -> pd.DataFrame:
    """The numbers as text, with significant digits."""
    shown = frame.copy()
    for name in frame.select_dtypes(float):
        style = (
            text.probability
            if "pvalue" in name
            else "{:g}".format
            if name in ("time", "delay")
            else text.number
        )
        shown[name] = [style(each) if pd.notna(each) else "" for each in frame[name]]
    return shown


def as_text(frame: pd.DataFrame) -> str:
    if frame.empty:
        return ""
    more = f"\n... and {len(frame) - ROWS_SHOWN} more; see to_frame()" if len(frame) > ROWS_SHOWN else ""
    return formatted(frame.head(ROWS_SHOWN)).to_string(index=False) + more


def as_html(headline: str, frame: pd.DataFrame, footer: str) -> str:
    table = "" if frame.empty else formatted(frame).to_html(index=False, max_rows=ROWS_SHOWN, border=0)
    lines = "<br>".join(html.escape(line) for line in footer.splitlines())
    return f"<div><p><strong>{html.escape(headline)}</strong></p>{table}<p><small>{lines}</small></p></div>"
