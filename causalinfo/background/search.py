"""The forward search for the terms of one unbroken recording of a channel."""

from collections.abc import Sequence

import numpy as np

from causalinfo.background.cycles import cyclic_terms
from causalinfo.background.model import Channel, Model, Term
from causalinfo.background.slow import slow_terms

LEVEL = 0.01  # for each family of terms, after Bonferroni's correction for its candidates
_ROWS_AT_THAT_LEVEL = 200
_WORTH_A_FIT = 5  # times the level: candidates are scored roughly, and the promising ones are then fitted
_MOST_TERMS = 12
_FEWEST_ROWS = 16
_SINGLE = ("trend", "season", "growth")  # a new one of these kinds takes the place of the old


def search(channel: Channel, fixed: Sequence[Term], suggested: Sequence[float]) -> Model | None:
    """The `fixed` terms, and those that improve on them beyond chance. None if the rows are too few."""
    if channel.n_rows < _FEWEST_ROWS + sum(term.size for term in fixed):
        return None
    # A term that is missed in both ends of a link biases its score by the term's χ² over the root of the rows.
    # So long recordings can afford to ask for more evidence.
    model, level = Model(channel, fixed), LEVEL * min(1, _ROWS_AT_THAT_LEVEL / channel.n_rows)
    for _ in range(_MOST_TERMS):
        if model.terms and model.left.var() < 1e-12:
            break  # the terms leave nothing
        candidates = [
            *slow_terms(model, _WORTH_A_FIT * level),
            *cyclic_terms(model, _WORTH_A_FIT * level, suggested),
        ]
        rivals = [_with(model, term) for term in candidates if 3 * term.size < 2 * model.df]
        evidence = [rival.log_pvalue(model) + np.log(rival.terms[-1].n_rivals) for rival in rivals]
        if min(evidence, default=0) > np.log(level):
            break
        model = rivals[int(np.argmin(evidence))]
    return _pruned(model, len(fixed))


def _with(model: Model, term: Term) -> Model:
    kept = [old for old in model.terms if old.kind != term.kind or term.kind not in _SINGLE]
    return Model(model.channel, [*kept, term])


def _pruned(model: Model, n_fixed: int) -> Model:
    """Less the early terms that only stood in for later ones."""
    for term in model.terms[n_fixed:-1]:
        simpler = Model(model.channel, [other for other in model.terms if other is not term])
        if model.log_pvalue(simpler) > np.log(LEVEL):
            model = simpler
    return model
