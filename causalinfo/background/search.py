"""The forward search for the terms of one unbroken recording of a channel."""

from collections.abc import Sequence

import numpy as np

from causalinfo.background.cycles import cyclic_terms
from causalinfo.background.model import Channel, Model, Term
from causalinfo.background.slow import slow_terms

LEVEL = 0.01  # for each family of terms, after Bonferroni's correction for its candidates
_ROWS_AT_THAT_LEVEL = 500
_WORTH_A_FIT = 5  # times the level: candidates are scored roughly, and the promising ones are then fitted
_CYCLES_OF_A_SLOW_WAVE, _SPANS_A_SLOW_TERM, _GAIN_IN_A_WALK = 12, 15, 3
_MOST_TERMS = 12
_FEWEST_ROWS = 12
_SINGLE = ("trend", "season", "growth")  # a new one of these kinds takes the place of the old


def search(
    channel: Channel, fixed: Sequence[Term], suggested: Sequence[float], n_searches: int
) -> Model | None:
    """The `fixed` terms, and those that improve on them beyond chance. None if the rows are too few.

    A channel of symbols has a search for each, and these share the level.
    """
    if channel.n_rows < _FEWEST_ROWS + sum(term.size for term in fixed):
        return None
    # A term that is missed in both ends of a link biases its score by the term's χ² over the root of the rows.
    # So long recordings can afford to ask for more evidence.
    model, level = Model(channel, fixed), LEVEL / n_searches * min(1, _ROWS_AT_THAT_LEVEL / channel.n_rows)
    for _ in range(_MOST_TERMS):
        if model.terms and model.left.var() < 1e-12:
            break  # the terms leave nothing
        candidates = [
            *slow_terms(model, _WORTH_A_FIT * level),
            *cyclic_terms(model, _WORTH_A_FIT * level, suggested),
        ]
        rivals = [_with(model, term) for term in candidates if 3 * term.size < 2 * model.df]
        evidence = [_evidence(rival, model) for rival in rivals]
        if min(evidence, default=0) > np.log(level):
            break
        model = rivals[int(np.argmin(evidence))]
    return _pruned(model, len(fixed))


def _evidence(rival: Model, model: Model) -> float:
    """The log p-value of the rival's last term, corrected for its candidates.

    Slow curves fit a random walk far better than the F test expects, and leave it a long memory. Where they do
    leave one, they need more evidence. Terms that need little are exempt.
    """
    term, slowest = rival.terms[-1], model.channel.length / _CYCLES_OF_A_SLOW_WAVE
    if term.kind == "trend" and (rival.n_spans < 1 or rival.squares > model.squares):
        return 0.0  # own lags follow an explosion better than any curve
    slow = [
        t
        for t in rival.terms
        if t.kind in ("trend", "bump", "steps") or (t.kind == "wave" and t.at[0] > slowest)
    ]
    is_slow = any(each is term for each in slow)
    wanders = is_slow and rival.n_spans < _SPANS_A_SLOW_TERM * (1 + sum(each.size for each in slow))
    return rival.log_pvalue(model, _GAIN_IN_A_WALK if wanders and term.n_rivals >= 1 else 1) + np.log(
        term.n_rivals
    )


def _with(model: Model, term: Term) -> Model:
    kept = [old for old in model.terms if old.kind != term.kind or term.kind not in _SINGLE]
    return Model(model.channel, [*kept, term])


def _pruned(model: Model, n_fixed: int) -> Model:
    """Less the early terms that only stood in for later ones."""
    for term in model.terms[n_fixed:-1]:
        simpler = Model(model.channel, [other for other in model.terms if other is not term])
        if model.log_pvalue(simpler) + np.log(min(term.n_rivals, 1)) > np.log(LEVEL):
            model = simpler
    return model
