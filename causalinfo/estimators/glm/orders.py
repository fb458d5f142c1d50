"""The length of history that spike trains need."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, xlogy

from causalinfo.core.design import Design
from causalinfo.core.signals import within_gaps
from causalinfo.estimators.glm.baseline import Baselines
from causalinfo.estimators.glm.basis import LONGEST_PLAIN_HISTORY, windows
from causalinfo.estimators.glm.layout import Layout, Term, Timeline

_CEILING = 64
_LEVEL = 0.002
_ROWS_PER_REGRESSOR = 10


def history_scores(design: Design, targets: Sequence[int], ceiling: int | None) -> dict[int, float]:
    """For orders 1, 2, 3, 4, 6, 8, 12, ...: minus the evidence in the windows of lags up to each.

    Links are few, and a criterion that charges for every pair would pass over them. So a window counts by how
    far its strongest links stand out from chance, in one linear regression that all the targets share.
    """
    orders = _orders(design, ceiling)
    deep = design.at_depth(orders[-1])
    deep.require_rows(orders[-1] + 2, "choosing the lags")
    channels, lags = range(design.series.n_channels), tuple(range(1, orders[-1] + 1))
    layout = Layout(
        Timeline(deep),
        [Term(channel, each) for channel in channels for each in ((0,), lags)],
        lambda lags: windows(np.searchsorted(orders, lags)),
        Baselines(deep, "auto").columns(channels),
    )
    deviances = _window_deviances(layout, targets)
    evidence = np.maximum(deviances - chdtri(1, _LEVEL / deviances.size), 0).sum(axis=(1, 2))
    scores = dict(zip(orders, np.cumsum(1e-3 - evidence).tolist(), strict=True))
    # A weak link between spike trains shows only over several bins, so they get a short history in any case.
    spiking = all(layout.blocks[target][0].sparse for target in targets)
    least = min(LONGEST_PLAIN_HISTORY, orders[-1]) if spiking else 1
    return {order: score for order, score in scores.items() if order >= least}


def _orders(design: Design, ceiling: int | None) -> list[int]:
    series = design.series
    longest = ceiling or within_gaps(series, int(np.clip(np.median(series.lengths) // 4, 1, _CEILING)))
    orders = sorted(
        {longest, *(o for p in range(longest.bit_length()) for o in (2**p, 3 * 2**p) if o < longest)}
    )
    width = sum(max(len(labels) - 1, 1) for labels in series.labels)
    return orders if ceiling else orders[: max(design.n_rows // (_ROWS_PER_REGRESSOR * width), 1)]


def _window_deviances(layout: Layout, targets: Sequence[int]) -> np.ndarray:
    """(window, train, target): the evidence for each window, given all windows up to it."""
    gram = layout.matrix.plain_gram
    blocks = [block for each in layout.blocks.values() for block in each]
    by_window = np.array([block.columns[1:] for block in blocks]).T
    responses = [layout.blocks[target][0].columns[0] for target in targets]
    order = np.concatenate([[0], np.r_[layout.matrix.of_baseline], by_window.ravel()]).astype(int)
    root = np.linalg.cholesky(gram[np.ix_(order, order)] + np.diag(1e-9 * gram.diagonal()[order] + 1e-9))
    explained = solve_triangular(root, gram[np.ix_(order, responses)], lower=True)
    left = gram[responses, responses] - np.cumsum(explained**2, axis=0)
    rates = np.array([layout.timeline.response(target).sum() for target in targets]) / gram[0, 0]
    deviances = []
    for window, columns in enumerate(by_window):
        first = len(order) - by_window.size + window * len(blocks)
        own = slice(first, first + len(blocks))
        inverse = np.linalg.inv(root[own, own]).T
        variance = np.maximum(left[own.stop - 1], 1e-9) / max(gram[0, 0] - own.stop, 1)
        z = inverse @ explained[own] / np.linalg.norm(inverse, axis=1)[:, None] / np.sqrt(variance)
        reached = gram[0, columns] ** 2 / np.maximum(gram[columns, columns], 1e-9)
        reached = np.where([block.sparse for block in blocks], reached, gram[0, 0])
        deviances.append(_poisson_deviance(z, np.maximum(reached[:, None] * np.minimum(rates, 1), 1e-9)))
    return np.array(deviances)


def _poisson_deviance(z: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Where few coincidences are expected, a z score overstates an excess of them."""
    observed = expected + np.abs(z) * np.sqrt(expected)
    return np.where(z > 0, 2 * (xlogy(observed, observed / expected) - observed + expected), z**2)
