"""Orthonormal bases and projections. Arrays inside this package are (column, row): columns are contiguous."""

import numpy as np
from scipy import linalg

MIN_SLACK = 1e-6  # floor on 1 - leverage
_BLOCK_ROWS = 16_384


def by_column(values: np.ndarray) -> np.ndarray:
    """Turn (row,) or (row, column) into centred float64 (column, row)."""
    values = np.asarray(values)
    columns = np.array(values.T if values.ndim == 2 else values[None], dtype=np.float64, order="C")
    columns -= columns.mean(axis=1, keepdims=True)
    return columns


def linear_span(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the constant and of centred columns, less any that depend on the others."""
    n_rows = columns.shape[1]
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    scaled = np.concatenate([np.full((1, n_rows), n_rows**-0.5), columns / np.where(lengths, lengths, 1)])
    basis, triangle, _ = linalg.qr(scaled.T, mode="economic", pivoting=True, overwrite_a=True)
    return basis.T[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-14)]


def extend_span(basis: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The basis with what `terms` add to it. They have at most unit length, and are overwritten.

    Pivoting takes the longest first, so of several dependent terms the longest stays.
    """
    if not len(terms):
        return basis
    remove_in_place(terms, basis)
    gram = terms @ terms.T
    if gram.diagonal().max() <= 1e-11:
        return basis
    factor, order, rank, _ = linalg.lapack.dpstrf(gram, tol=1e-11, lower=True)
    whitening = np.zeros((rank, len(terms)))
    whitening[:, order[:rank] - 1] = np.tril(linalg.lapack.dtrtri(factor[:rank, :rank], lower=True)[0])
    return np.concatenate([basis, transform_in_place(whitening, terms)])


def leverage(basis: np.ndarray) -> np.ndarray:
    """The weight of each row in its own fitted value."""
    return np.einsum("ij,ij->j", basis, basis)


def remove(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The columns less their projection on an orthonormal basis."""
    return columns - (columns @ basis.T) @ basis


def remove_in_place(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """`remove` for blocks too large to copy."""
    coefficients = columns @ basis.T
    for rows in row_blocks(columns.shape[1]):
        columns[:, rows] -= coefficients @ basis[:, rows]
    return columns


def transform_in_place(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix @ columns`, written over `columns`."""
    for rows in row_blocks(columns.shape[1]):
        columns[: len(matrix), rows] = matrix @ columns[:, rows]
    return columns[: len(matrix)]


def row_blocks(n_rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, n_rows, _BLOCK_ROWS)]
