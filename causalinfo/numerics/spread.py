"""What a regression for the spread of errors takes. Arrays are (column, row)."""

import numpy as np

_TINY = 1e-30


def log_sizes(errors: np.ndarray) -> np.ndarray:
    """The response: the log of each error's size, kept from plunging where an error is small by chance."""
    return np.log(np.abs(errors) + np.median(np.abs(errors)) / 5 + _TINY)


def news_of(columns: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """What each column adds to the older lags of its channel, which come after it, with a mean size of 1."""
    news = np.empty(columns.shape, np.float32)
    for channel in np.unique(channels):
        oldest_first = np.flatnonzero(channels == channel)[::-1]
        block = columns[oldest_first]
        block -= block.mean(axis=1, keepdims=True)
        gram = block @ block.T
        gram[np.diag_indices_from(gram)] += 1e-10 * gram.diagonal() + _TINY
        block = np.linalg.inv(np.linalg.cholesky(gram)) @ block
        news[oldest_first] = block / (np.abs(block).mean(axis=1, keepdims=True) + _TINY)
    return news


def spread_terms(scores: np.ndarray, news: np.ndarray) -> np.ndarray:
    """Centred terms: the columns' normal scores, and the log size of their news, singly and together."""
    if not len(news):
        return news
    squares = np.square(news)
    together = 2 * np.log(0.1 + squares.mean(axis=0, keepdims=True))
    terms = np.concatenate([scores, np.log1p(squares), together], dtype=np.float32)
    return terms - terms.mean(axis=1, keepdims=True)
