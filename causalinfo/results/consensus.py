"""One network from those of several estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from causalinfo.core.protocol import Parts
from causalinfo.inference.corrections import adjust
from causalinfo.inference.linear_test import TEST_NAME
from causalinfo.inference.looks import combined
from causalinfo.results.graph import Network

COMBINED = "Cauchy's combination"


def consensus_of(networks: Mapping[str, Network]) -> Network:
    """Their tests are merged into one. Each value is that of the estimator which predicts its target best."""
    members, first = list(networks.values()), next(iter(networks.values()))
    parts = Parts(*(np.fmin.reduce(_stacked(members, name)) for name in Parts._fields))
    votes = [_vote(each, parts) for each in members]
    pvalue = _merged(votes)
    if first.correction == "max":
        raised = (
            np.where(vote > each.pvalue.values, _adjusted(vote, first), each.adjusted_pvalue)
            for each, vote in zip(members, votes, strict=True)
        )
        adjusted = np.fmax(_merged(list(raised)), pvalue)
    else:
        adjusted = _adjusted(pvalue, first)
    significant = adjusted <= first.alpha
    kind = _kinds(members, parts, significant)
    best = _best(members, may_bend=~np.isnan(parts.linear_pvalue) & (kind != "linear"))

    def chosen(name: str) -> np.ndarray:
        return np.take_along_axis(_stacked(members, name), best[None], axis=0)[0]

    value = chosen("value")
    arrays = {"value": value, "pvalue": pvalue, "adjusted_pvalue": adjusted, "significant": significant}
    diagnostics = {
        "low": chosen("low"),
        "high": chosen("high"),
        "kind": kind,
        "estimator": np.where(np.isnan(value), "", np.array(list(networks))[best]),
    }
    signs = np.where([each.significant for each in members], _stacked(members, "sign"), np.nan)
    if not np.isnan(signs).all():
        diagnostics["sign"] = np.fmax.reduce(signs)
    if delays := [each.delay.values for each in members if each.delay is not None]:
        arrays["delay"] = np.fmax.reduce(delays)
    couplings = {name: each.coupling for name, each in networks.items() if each.coupling}
    return replace(
        first,
        **{name: first.value.copy(data=array) for name, array in arrays.items()},  # type: ignore[arg-type]
        diagnostics={name: first.value.copy(data=array) for name, array in diagnostics.items()},
        coupling=consensus_of(couplings) if couplings else None,
        estimator="consensus",
        settings=" and ".join(each.settings for each in members),
        test=first.test and COMBINED,
        notes=tuple(dict.fromkeys(note for each in members for note in each.notes)),
    )


def _stacked(members: Sequence[Network], name: str) -> np.ndarray:
    """(estimator, source, target): a value or a diagnostic, with NaN where an estimator has none."""
    arrays = ({"value": each.value, "pvalue": each.pvalue, **each.diagnostics} for each in members)
    return np.array([each.get(name, each["value"] * np.nan) for each in arrays], dtype=float)


def _vote(network: Network, parts: Parts) -> np.ndarray:
    """The linear test takes a curved common cause for a link.

    So unless the conditions were found to act in straight lines, it counts only as far as a flexible test bears it out.
    """
    pvalue = network.pvalue.values
    if network.test != TEST_NAME or "linear_pvalue" in network.diagnostics:
        return pvalue
    is_straight = _stacked([network], "straight")[0] == 1
    return np.where(~is_straight & (parts.linear_pvalue > pvalue), parts.linear_pvalue, pvalue)


def _merged(pvalues: Sequence[np.ndarray]) -> np.ndarray:
    """Each test has an equal share, however many estimators use it."""
    tests = np.stack(list({each.tobytes(): each for each in pvalues}.values()), axis=-1)
    merged, answered = np.full(tests.shape[:-1], np.nan), ~np.isnan(tests)
    for which in np.unique(answered[answered.any(axis=-1)], axis=0):
        links, count = (answered == which).all(axis=-1), which.sum()
        logs = np.log(np.maximum(tests[links][:, which], 1e-320))
        merged[links] = np.exp(combined(logs, np.full(count, 1 / count)))
    return merged


def _adjusted(pvalues: np.ndarray, like: Network) -> np.ndarray:
    """An undirected link stands twice in its matrix, and counts once."""
    correction = "holm" if like.correction == "max" else like.correction
    if like.directed:
        return adjust(pvalues, correction)
    upper = adjust(np.where(np.tri(len(pvalues), dtype=bool), np.nan, pvalues), correction)
    return np.fmax(upper, upper.T)


def _kinds(members: Sequence[Network], parts: Parts, significant: np.ndarray) -> np.ndarray:
    """Empty where a link was not found, or where no flexible test ran."""
    is_linear, alpha = _stacked(members, "linear") == 1, members[0].alpha
    linear, curved, variance = (np.where(significant, each, np.nan) for each in parts)
    has_line = (linear <= alpha) | (is_linear & (_stacked(members, "pvalue") <= alpha)).any(axis=0)
    has_more = _adjusted(2 * np.minimum(curved, variance), members[0]) <= alpha
    is_exact = (is_linear & np.isinf(_stacked(members, "value"))).any(axis=0)
    cases = {
        "": np.isnan(linear),
        "linear": is_exact | (has_line & ~has_more),
        "variance": (variance < curved) & (variance <= alpha),
    }
    return np.select(list(cases.values()), list(cases), "curved")


def _best(members: Sequence[Network], may_bend: np.ndarray) -> np.ndarray:
    """(source, target): the estimator with the least held-out loss, and no linear one for a link that `may_bend`.

    A linear model is the steadiest, so another must beat it by more than the sampling error of a value.
    """
    is_linear = _stacked(members, "linear") == 1
    loss = _stacked(members, "held_out_loss") - is_linear / np.sqrt(members[0].n_rows)
    pvalues = _stacked(members, "pvalue")  # these decide where a result holds no losses
    return np.lexsort([pvalues, loss, is_linear & may_bend, np.isnan(_stacked(members, "value"))], axis=0)[0]
