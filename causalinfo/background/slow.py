"""Candidates for slow change: a trend, steps, a bump and a long wave. All are scored on a coarse grid."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from causalinfo.background.cycles import wave
from causalinfo.background.model import Model, Term, least_squares, whitening
from causalinfo.compiling import compiled

_CELLS = 128
_HIGHEST_DEGREE = 5
_MOST_STEPS = 8
_SHORTEST_LEVEL = 4  # samples; fewer are outliers
_SHORT = 200  # rows
_DOMINANT, _ALWAYS = 0.85, 1e-9  # a share of the variance, and the rivals of a term that needs no evidence
_BESIDE_A_CURVE = 0.05  # the share that a dominant cubic may leave
_MOST_CYCLES = 8


class Grid:
    """Sums over cells of time, from which any slow curve's gain follows, given the channel's own past."""

    def __init__(self, model: Model) -> None:
        channel = model.channel
        n_cells = min(_CELLS, len(channel.is_row))
        starts = np.arange(n_cells) * len(channel.is_row) // n_cells
        self.edges = np.append(starts + channel.order, channel.length)
        self.counts = np.add.reduceat(channel.is_row, starts, dtype=float)
        sums = np.add.reduceat(model.windows, starts, axis=1)
        self.sums, self.total = sums[-1], model.windows[-1] @ model.windows[-1]
        sums = model.whitening.T @ sums
        self.known = np.vstack([self.counts / np.sqrt(channel.n_rows), sums[:-1]])
        self.variances = np.add.reduceat(np.square(model.innovations), starts) * (model.df / model.squares)
        # An outlier or a burst of noise is no change of level.
        self.scores = sums[-1] * np.sqrt(model.df / np.maximum(self.variances / (2 * self.counts + 4), 1))

    def gains(self, curves: np.ndarray) -> np.ndarray:
        """The χ² of each curve (curve, cell), discounted where the noise under it is large."""
        return _gains(curves, curves @ self.known.T, self.scores, self.counts, self.variances)

    def dominant_degree(self) -> int:
        """That of a trend which is most of the channel, or 0. Own lags can mimic it, but so can any source's."""
        curves = _polynomials(len(self.counts))
        sums = whitening(curves * self.counts @ curves.T).T @ curves @ self.sums
        left = 1 - np.cumsum(np.append(0, np.square(sums))) / (self.total + 1e-300)
        if left[1] > 1 - _DOMINANT and left[3] > _BESIDE_A_CURVE:
            return 0
        return 1 + int(np.flatnonzero(left[1:] < left[:-1] / 2).max(initial=0))

    def likeliest_kink(self) -> int:
        """The sample at which a straight trend best changes its slope."""
        centres = _centres(len(self.counts))
        line, hinges = np.vander(centres, 2).T, np.maximum(centres - centres[1:-1, None], 0)
        weights = np.sqrt(self.counts)
        hinges -= least_squares(line * weights, (hinges * weights).T).T @ line
        cell = 1 + np.argmax(np.square(hinges @ self.sums) / (np.square(hinges) @ self.counts + 1e-9))
        return int(self.edges[cell : cell + 2].mean())

    def orthogonal(self, curves: np.ndarray) -> np.ndarray:
        """Each curve less what those before it explain, given the channel's own past."""
        shared = curves @ self.known.T
        products = curves * self.counts @ curves.T - shared @ shared.T
        return (
            whitening(products + 1e-6 * np.eye(len(curves)) * self.counts.sum()).T
            @ curves
            * np.sqrt(self.counts.sum())
        )


def slow_terms(model: Model, level: float) -> Iterator[Term]:
    """The best of each family, if it might pass `level`."""
    grid = Grid(model)
    n_cells, start, span = len(grid.counts), grid.edges[0], np.ptp(grid.edges)
    yield from _trend(model, grid, level)
    yield from _steps(model, grid, level)
    shapes, curves = _bumps(n_cells)
    if (best := _best(grid, curves, level)) is not None:
        top, width = shapes[best] * span + (start, 0)
        yield Term(
            "bump",
            _bump_columns((np.arange(model.channel.length) - top) / width),
            (top,),
            n_rivals=len(curves) / 4,
        )
    cycles, curves = _waves(n_cells)
    if (best := _best(grid, curves, level)) is not None:
        yield wave(model, cycles[best] / span, model.channel.length / 2)


def _best(grid: Grid, curves: np.ndarray, level: float) -> int | None:
    gains = grid.gains(curves)
    return int(gains.argmax()) if chdtrc(1, gains.max()) * len(curves) / 8 < level else None


def _trend(model: Model, grid: Grid, level: float) -> Iterator[Term]:
    """In short data a straight line needs less evidence than the rest: it is common, and a miss costs most there."""
    have = max((len(term.columns) for term in model.terms if term.kind == "trend"), default=0)
    if have == _HIGHEST_DEGREE:
        return
    if not have and (degree := grid.dominant_degree()):
        yield Term("trend", _trend_columns(model, degree), n_rivals=_ALWAYS)
        line, at = _trend_columns(model, 1), grid.likeliest_kink()
        hinge = np.maximum(line - line[0, at], 0)
        yield Term("trend", np.vstack([line, hinge]), (at,), n_rivals=_ALWAYS * len(grid.counts))
    gains = grid.gains(grid.orthogonal(_polynomials(len(grid.counts))))[have:]
    rivals = np.arange(have + 1, _HIGHEST_DEGREE + 1) ** 2 * np.clip(model.channel.n_rows / _SHORT, 0.2, 1)
    pvalues = chdtrc(np.arange(1, len(gains) + 1), np.cumsum(gains)) * rivals
    if pvalues[best := int(pvalues.argmin())] < level:
        yield Term("trend", _trend_columns(model, have + best + 1), n_rivals=rivals[best])


def _trend_columns(model: Model, degree: int) -> np.ndarray:
    return legvander(np.linspace(-1, 1, model.channel.length), degree).T[1:]


def _steps(model: Model, grid: Grid, level: float) -> Iterator[Term]:
    """The best, and several at once, since a level that rises and falls again shows in no single step."""
    counts, scores = np.cumsum(grid.counts)[:-1], np.cumsum(grid.scores)[:-1]
    cells, gains = _greedy_steps(
        counts, scores, np.cumsum(grid.known, axis=1)[:, :-1], min(_MOST_STEPS, len(counts) // 8)
    )
    n_steps = np.arange(1, len(cells) + 1)
    log_rivals = np.cumsum(np.log(len(counts) / 3 / n_steps + 1))
    evidence = np.log(chdtrc(n_steps, np.cumsum(gains)) + 1e-300) + log_rivals
    for last in sorted({0, int(evidence.argmin())}) if len(cells) else ():
        if evidence[last] < np.log(level):
            at = _sharpened(model, np.sort(grid.edges[1:][cells[: last + 1]]), 2 * np.diff(grid.edges).max())
            columns = np.arange(model.channel.length) >= at[:, None]
            yield Term("steps", columns.astype(float), tuple(at), n_rivals=np.exp(log_rivals[last]))


@compiled()
def _greedy_steps(
    counts: np.ndarray, scores: np.ndarray, known: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The edges that help most in turn, and their gains. The arrays hold sums up to each edge."""
    known = np.vstack((known, np.zeros((most, len(counts)))))
    free, cells, gains = counts - np.square(known).sum(axis=0), np.empty(most, np.int64), np.empty(most)
    for turn in range(most):
        each = np.square(scores) / np.where(free > 1, free, np.inf)
        cell = cells[turn] = each.argmax()
        gains[turn] = each[cell]
        if not each[cell]:
            return cells[:turn], gains[:turn]
        direction = (np.minimum(counts, counts[cell]) - known[:, cell].copy() @ known) / np.sqrt(free[cell])
        scores = scores - direction * (scores[cell] / np.sqrt(free[cell]))
        known[turn - most], free = direction, free - np.square(direction)
    return cells, gains


@compiled(fastmath={"reassoc", "contract"})
def _gains(
    curves: np.ndarray, known: np.ndarray, scores: np.ndarray, counts: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    gains = np.empty(len(curves))
    for i in range(len(curves)):
        score, length, variance = 0.0, 1e-9, 0.0
        for cell in range(len(scores)):
            score += curves[i, cell] * scores[cell]
            length += curves[i, cell] ** 2 * counts[cell]
            variance += curves[i, cell] ** 2 * variances[cell]
        free = length
        for shared in known[i]:
            free -= shared**2
        gains[i] = score**2 / max(free, 1e-6 * length) / max(variance / length, 1)
    return gains


def _sharpened(model: Model, steps: np.ndarray, reach: int) -> np.ndarray:
    """Each step at the sample that best splits the stretch between its neighbours in two."""
    edges, signal, valid = [0, *steps.tolist(), model.channel.length], model.left, model.channel.valid
    reach = max(reach, 2 * model.channel.order)
    for i, step in enumerate(steps.tolist(), 1):
        around = slice(max(edges[i - 1], step - 3 * reach), min(edges[i + 1], step + 3 * reach))
        before, sums = np.cumsum(valid[around]), np.cumsum(signal[around] * valid[around])
        contrast = (sums * before[-1] - sums[-1] * before) ** 2 / (before * (before[-1] - before) + 1)
        contrast[np.minimum(before, before[-1] - before) < _SHORTEST_LEVEL] = 0
        edges[i] = around.start + 1 + int(contrast.argmax())
    return np.unique(edges[1:-1])


def _bump_columns(distance: np.ndarray) -> np.ndarray:
    """A bell, and its changes with its place and its width, which the grid fixes only roughly."""
    return np.exp(-np.minimum(distance**2, 50)) * distance ** np.arange(3)[:, None]


def _centres(n_cells: int) -> np.ndarray:
    return (np.arange(n_cells) + 0.5) / n_cells


@lru_cache(maxsize=4)
def _polynomials(n_cells: int) -> np.ndarray:
    return legvander(2 * _centres(n_cells) - 1, _HIGHEST_DEGREE).T[1:]


@lru_cache(maxsize=4)
def _bumps(n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Each one's top and width as shares of the recording, and its curve."""
    widths = 0.2 / 1.6 ** np.arange(np.log(n_cells / 10) / np.log(1.6))
    shapes = np.array([(top, width) for width in widths for top in np.arange(0, 1, width / 2)])
    return shapes, np.exp(-np.minimum(((_centres(n_cells) - shapes[:, :1]) / shapes[:, 1:]) ** 2, 50))


@lru_cache(maxsize=4)
def _waves(n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Each one's cycles in the recording, and its curve."""
    cycles, phases = np.meshgrid(np.arange(1.5, _MOST_CYCLES, 0.25), np.arange(4) / 8)
    angles = cycles.reshape(-1, 1) * _centres(n_cells) + phases.reshape(-1, 1)
    return cycles.ravel(), np.cos(2 * np.pi * angles)
