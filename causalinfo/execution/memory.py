"""The refusal of work that cannot fit in memory."""

from functools import cache

from causalinfo.data.errors import DataError


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    """Call before allocating anything that grows faster than the data."""
    if n_bytes > _installed_bytes():
        raise DataError(
            f"{purpose} would need about {n_bytes / 1e9:,.0f} GB of memory, and this machine has "
            f"{_installed_bytes() / 1e9:,.0f} GB. {remedy}"
        )


@cache
def _installed_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().total)
