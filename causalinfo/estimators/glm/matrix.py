"""The model matrix as an operator: spike histories are never written out."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from causalinfo.estimators.glm import events
from causalinfo.estimators.glm.events import Events


class Histories:
    """The regressors of sparse trains, train by train. Each basis is (lag from 0, regressor)."""

    def __init__(self, spikes: Events, bases: Sequence[np.ndarray]) -> None:
        self.spikes = spikes
        span = max(len(basis) for basis in bases)
        counts = np.array([basis.shape[1] for basis in bases])
        self.basis = np.zeros((len(bases), span, counts.max()))
        for padded, basis in zip(self.basis, bases, strict=True):
            padded[: len(basis), : basis.shape[1]] = basis
        self.used = np.arange(counts.max()) < counts[:, None]
        self.n_columns = int(counts.sum())

    def add_product(self, coefficients: np.ndarray, total: np.ndarray) -> None:
        padded = np.zeros(self.used.shape)
        padded[self.used] = coefficients
        events.add_responses(self.spikes, (self.basis @ padded[:, :, None])[:, :, 0], total)

    def project(self, signal: np.ndarray) -> np.ndarray:
        sums = events.triggered_sums(self.spikes, signal, *self.basis.shape[:2])
        return (sums[:, None] @ self.basis)[:, 0][self.used]

    def project_sparse(self, columns: csr_array, weight: np.ndarray) -> np.ndarray:
        """(column, regressor)."""
        sums = np.zeros((len(self.basis), columns.shape[1], self.basis.shape[1]))
        events.triggered_columns(self.spikes, weight, (columns.indptr, columns.indices, columns.data), sums)
        return (sums @ self.basis).transpose(1, 0, 2)[:, self.used]

    def gram(self, weight: np.ndarray) -> np.ndarray:
        half = events.half_gram(self.spikes, self.basis, weight)[self.used][:, self.used]
        return half + half.T


class Matrix:
    """The columns are an intercept, then `dense` (column, sample), `baseline` (sample, column) and `histories`.

    `is_row` marks the samples that are rows. The others only hold history or padding, and get no weight.
    """

    def __init__(
        self, is_row: np.ndarray, dense: np.ndarray, baseline: csr_array | None, histories: Histories | None
    ) -> None:
        self.is_row, self.dense, self.baseline, self.histories = is_row, dense, baseline, histories
        sizes = [
            1,
            len(dense),
            0 if baseline is None else baseline.shape[1],
            histories.n_columns if histories else 0,
        ]
        edges = np.cumsum(sizes).tolist()
        self.of_dense, self.of_baseline, self.of_histories = map(slice, edges[:-1], edges[1:])
        self.n_columns: int = edges[-1]
        self._baseline_transposed = None if baseline is None else baseline.T

    def product(self, coefficients: np.ndarray) -> np.ndarray:
        """(sample,): the matrix times a vector."""
        total = np.full(len(self.is_row), coefficients[0])
        if len(self.dense):
            total += coefficients[self.of_dense] @ self.dense
        if self.baseline is not None:
            total += self.baseline @ coefficients[self.of_baseline]
        if self.histories:
            self.histories.add_product(coefficients[self.of_histories], total)
        return total

    def project(self, signal: np.ndarray) -> np.ndarray:
        """(column,): the transposed matrix times a signal that is 0 off the rows."""
        parts = [signal.sum(keepdims=True)]
        if len(self.dense):
            parts.append(self.dense @ signal)
        if self._baseline_transposed is not None:
            parts.append(self._baseline_transposed @ signal)
        if self.histories:
            parts.append(self.histories.project(signal))
        return np.concatenate(parts)

    def gram(self, weight: np.ndarray) -> np.ndarray:
        """(column, column), for weights that are 0 off the rows."""
        dense, baseline, histories = self.of_dense, self.of_baseline, self.of_histories
        gram = np.zeros((self.n_columns, self.n_columns))
        gram[0] = self.project(weight)
        rooted = self.dense * np.sqrt(weight) if len(self.dense) else self.dense
        gram[dense, dense] = rooted @ rooted.T
        if self.baseline is not None:
            weighted = self.baseline.multiply(weight[:, None]).T.tocsr()
            gram[dense, baseline] = (weighted @ self.dense.T).T
            gram[baseline, baseline] = (weighted @ self.baseline).toarray()
        if self.histories:
            for row, column in zip(gram[dense], self.dense, strict=True):
                row[histories] = self.histories.project(column * weight)
            if self.baseline is not None:
                gram[baseline, histories] = self.histories.project_sparse(self.baseline, weight)
            gram[histories, histories] = self.histories.gram(weight)
        for block in (dense, baseline, histories):
            gram[block, : block.start] = gram[: block.start, block].T
        return gram

    @cached_property
    def plain_gram(self) -> np.ndarray:
        return self.gram(self.is_row.astype(float))

    def rank(self, active: np.ndarray) -> int:
        """Of the columns in a mask."""
        return (
            int(np.count_nonzero(active & self._used))
            if self._independent
            else self._rank(active & self._used)
        )

    @cached_property
    def _used(self) -> np.ndarray:
        return self.plain_gram.diagonal() > 0

    @cached_property
    def _independent(self) -> bool:
        return self._rank(self._used) == self._used.sum()

    def _rank(self, active: np.ndarray) -> int:
        block = self.plain_gram[active][:, active]
        size = np.sqrt(block.diagonal())
        return int(lapack.dpstrf(block / size / size[:, None], tol=1e-11)[2])
