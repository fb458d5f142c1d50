"""Refuses a request that cannot fit in memory, before the search for backgrounds and lags spends time on it."""

from collections.abc import Sequence
from numbers import Integral

from causalinfo.core.lags import Lags, LagsLike
from causalinfo.core.protocol import Estimator
from causalinfo.data.series import TimeSeries
from causalinfo.execution.memory import require_memory
from causalinfo.numerics.gram import require_gram_memory

_BYTES_AN_ANSWER = 800  # a link's query, estimate and test, as Python objects


def require_room_for_columns(series: TimeSeries, lags: LagsLike, estimators: Sequence[Estimator]) -> None:
    """Every analysis correlates all its channels. A linear one does so at all lags, and others for one channel."""
    asked = lags.max if isinstance(lags, Lags) else lags
    # An order beyond the trials' length is refused later, for lack of rows.
    order = int(asked) if isinstance(asked, Integral) and 0 < int(asked) < series.lengths.max() else 1
    is_linear = any(estimator.linear for estimator in estimators)
    require_gram_memory(series.n_channels * order if is_linear else max(series.n_channels, order))


def require_room_for_links(n_links: int, n_windows: int = 1) -> None:
    windows, fewer = (f" in {n_windows:,} windows", " or windows") if n_windows > 1 else ("", "")
    require_memory(
        _BYTES_AN_ANSWER * n_links * n_windows, f"{n_links:,} links{windows}", f"Use fewer channels{fewer}."
    )
