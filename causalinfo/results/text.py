"""Numbers and names as results print them."""

from collections.abc import Sequence


def number(value: float) -> str:
    """Significant digits, so that a tiny value never prints as zero."""
    return "infinite" if value == float("inf") else f"{value:.3g}"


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
