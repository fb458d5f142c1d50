"""The regression's effect for surrogates of the source, without refitting what they leave unchanged."""

from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.nulls import Null, Sources
from causalinfo.core.query import Query
from causalinfo.execution.run import Run
from causalinfo.numerics.gram import Gram, invert_triangle

_CHUNK_CELLS = 2**20
_DRAWN_CELLS = 2**24


class SurrogateProducts(NamedTuple):
    """The inner products of each draw's source, which serve every target in the Gram matrix."""

    own: np.ndarray  # (draw, column, column)
    cross: np.ndarray  # (draw, column, column of the Gram matrix)

    @classmethod
    def of(cls, gram: Gram, sources: Sources) -> "SurrogateProducts":
        pool = np.linalg.qr(sources.pool - sources.pool.mean(axis=0)).Q.copy("C")  # for filtered data's sake
        (n_draws, n_rows), width = sources.picks.shape, pool.shape[1]
        own, sums = np.zeros((n_draws, width, width)), np.zeros((n_draws, width))
        cross = np.zeros((n_draws * width, len(gram.columns)))
        step = max(_CHUNK_CELLS // (n_draws * width + len(gram.columns)), 512)
        for rows in (slice(first, first + step) for first in range(0, n_rows, step)):
            drawn = pool.take(sources.picks[:, rows].T, axis=0)  # (row, draw, column)
            by_draw = drawn.swapaxes(0, 1)
            own, sums = own + by_draw.mT @ by_draw, sums + drawn.sum(axis=0)
            cross += drawn.reshape(len(drawn), -1).T @ gram.centred(gram.columns, rows)
        return cls(own - sums[:, :, None] * sums[:, None] / n_rows, cross.reshape(n_draws, width, -1))

    def ratios(self, gram: Gram, query: Query) -> np.ndarray:
        """(draw, canonical pair), as in `Effects`."""
        columns = query.given + query.target
        projected = self.cross[..., gram.positions(columns)] @ invert_triangle(gram.root(columns))
        on_given, on_target = np.split(projected, [-len(query.target)], axis=-1)
        ridge = 1e-12 * np.trace(self.own[0]) * np.eye(len(query.source))
        left = self.own - on_given @ on_given.mT + ridge
        squares = np.clip(np.linalg.eigvalsh(on_target.mT @ np.linalg.solve(left, on_target)), 0, 1 - 1e-15)
        return squares / (1 - squares)


def surrogate_products(
    design: Design, gram: Gram, query: Query, null: Null, draws: range, run: Run
) -> SurrogateProducts:
    step = max(_DRAWN_CELLS // (design.n_rows * len(query.source)), 1)
    firsts = run.each(range(0, len(draws), step), "surrogates")
    batches = (null.generators(run, design, query, draws[first : first + step]) for first in firsts)
    parts = [SurrogateProducts.of(gram, null.sources(design, query, rngs)) for rngs in batches]
    return SurrogateProducts(*map(np.concatenate, zip(*parts, strict=True)))
