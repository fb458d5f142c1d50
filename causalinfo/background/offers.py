"""The background for estimators that cannot subtract it, since they count: as regressors, or as strata."""

from collections.abc import Iterable

import numpy as np

from causalinfo.core.design import Design

_MOST_REGRESSORS = 8
_LOWEST_RATE = 0.05  # of the mean
_ROWS_A_STRATUM, _MOST_STRATA = 100, 8


def regressors(design: Design, channels: Iterable[int]) -> np.ndarray:
    """(row, regressor): the channels' backgrounds, with rates as logarithms.

    Of many, the principal components stay: only what channels share can pass for a link.
    """
    series, columns = design.series, [np.empty((design.n_rows, 0))]
    for channel in channels:
        if (fitted := design.signals.found[channel].fitted) is not None:
            fitted = fitted[design.rows]
            if series.kinds[channel] == "count":
                rate = design.raw([(channel, 0)]).mean() / design.scale[channel]
                fitted = np.log(np.maximum(rate + fitted - fitted.mean(), _LOWEST_RATE * rate + 1e-300))
            columns.append((fitted - fitted.mean(axis=0)) / (fitted.std(axis=0) + 1e-300))
    block = np.hstack(columns)
    sizes, axes = np.linalg.eigh(block.T @ block / design.n_rows)
    kept = np.flatnonzero(sizes > 1e-6)[-_MOST_REGRESSORS:]
    return block @ (axes[:, kept] / np.sqrt(sizes[kept]))


def strata(design: Design, channels: Iterable[int]) -> np.ndarray | None:
    """(row,): codes from 0 for equally full ranges of the main part of the channels' backgrounds, if they have any."""
    if not (block := regressors(design, channels)).size:
        return None
    count = np.clip(design.n_rows // _ROWS_A_STRATUM, 1, _MOST_STRATA)
    main = np.round(block[:, -1] * np.sign(block[np.abs(block[:, -1]).argmax(), -1]), 9)
    return np.searchsorted(np.quantile(main, np.arange(1, count) / count), main)
