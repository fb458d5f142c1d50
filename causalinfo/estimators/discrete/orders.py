"""The order of a chain of symbols, by description length."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from causalinfo.core.design import Design
from causalinfo.core.query import lagged
from causalinfo.core.signals import within_gaps
from causalinfo.estimators.discrete.states import Alphabet, Bins, States

_CEILING, _ROWS_A_COLUMN = 10, 5
_MOST_ROWS = 50_000
_MARGIN = 3.0  # nats that a column must save, beyond the cost of naming it


def chain_scores(design: Design, bins: Bins, targets: Sequence[int], ceiling: int | None) -> dict[int, float]:
    """For each order, the nats that the targets' shortest codes take with columns up to that lag."""
    width = sum(map(design.signals.width, range(design.series.n_channels)))
    affordable = min(np.median(design.series.lengths) // 4, design.n_rows // (_ROWS_A_COLUMN * width))
    ceiling = ceiling or within_gaps(design.series, int(np.clip(affordable, 1, _CEILING)))
    deep = design.at_depth(ceiling)
    deep.require_rows(ceiling + 2, "choosing the lags")
    alphabet = Alphabet(deep.subset(slice(_MOST_ROWS)), bins)
    lengths = np.sum([_code_lengths(alphabet, target, ceiling) for target in targets], axis=0)
    return {order: float(length + 1e-3 * order) for order, length in enumerate(lengths, 1)}


def _code_lengths(alphabet: Alphabet, channel: int, ceiling: int) -> list[float]:
    """Columns join one at a time, which finds a lone delay; or all together, which finds a parity."""
    channels = range(alphabet.design.series.n_channels)
    target = alphabet.states([(channel, 0)]).tally().states
    cost = _MARGIN + np.log(len(channels) * ceiling)
    chosen = everything = alphabet.phases(channels) or alphabet.states([])
    shortest, spent, lengths = _code_length(target, chosen), 0.0, []
    for lag in range(1, ceiling + 1):
        candidates = [alphabet.states([column]) for column in lagged(channels, [lag])]
        while candidates:
            tried = [_code_length(target, chosen.join(column)) + spent + cost for column in candidates]
            if min(tried) >= shortest:
                break
            shortest, chosen = min(tried), chosen.join(candidates.pop(int(np.argmin(tried))))
            spent += cost
        if everything.size < len(target.codes):
            everything = everything.join(alphabet.states(lagged(channels, [lag])))
            if (length := _code_length(target, everything) + lag * cost) < shortest:
                shortest, chosen, spent = length, everything, lag * cost
        lengths.append(shortest)
    return lengths


def _code_length(target: States, given: States) -> float:
    """Of the Krichevsky-Trofimov code, with its prior centred on the target's overall frequencies."""
    cells = given.join(target).tally()
    totals = np.bincount(given.take(cells.firsts).tally().states.codes, cells.counts)
    symbols, weight = target.codes[cells.firsts], target.size / 2
    prior = (weight * np.bincount(symbols, cells.counts) / len(target.codes))[symbols]
    strata = (gammaln(totals + weight) - gammaln(weight)).sum()
    return float(strata - (gammaln(cells.counts + prior) - gammaln(prior)).sum())
