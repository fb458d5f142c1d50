"""Numbers and names as results print them."""

import math
from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    """Significant digits, so that a tiny value never prints as zero."""
    return "infinite" if value == float("inf") else f"{value:.3g}"


def with_intervals(values: Iterable[float], lows: Iterable[float], highs: Iterable[float]) -> list[str]:
    """A column of a table, to the decimal place that the wider intervals call for. NaN stands for no number."""
    rows = list(zip(values, lows, highs, strict=True))
    widths = [high - low for _, low, high in rows if low < high < math.inf]
    places = max(1 - math.floor(math.log10(max(widths, default=1) / 3)), 0)

    def cell(value: float, low: float, high: float) -> str:
        if not math.isfinite(low):
            return "" if math.isnan(value) else number(value)
        return f"{value:z.{places}f} [{low:z.{places}f}, {high:z.{places}f}]"

    return [cell(*row) for row in rows]


def probability(pvalue: float) -> str:
    return "< 1e-300" if pvalue < 1e-300 else f"{pvalue:.2g}"


def p_equals(pvalue: float) -> str:
    return f"p = {probability(pvalue)}".replace("= <", "<")


def block(names: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    shown = [*names[:4], f"{len(names) - 4} more"] if len(names) > 6 else names
    return f"({', '.join(shown)})"


def link(source: Sequence[str], arrow: str, target: Sequence[str], given: Sequence[str] = ()) -> str:
    return f"{block(source)} {arrow} {block(target)}" + (f" | {block(given)}" if given else "")
