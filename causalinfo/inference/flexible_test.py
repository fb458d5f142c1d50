"""The default test for estimators that see more than linear links."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Outcome, Parts
from causalinfo.core.query import Columns, Query
from causalinfo.execution.run import Run
from causalinfo.inference.feature_scores import LINEAR_SHARE, FeatureScores
from causalinfo.inference.linear_test import TEST_NAME, Evidence, LinearTest, evidence_of, is_scripted
from causalinfo.inference.looks import combined, looks_at
from causalinfo.inference.panels import (
    forward_residuals,
    has_short_units,
    in_a_short_panel,
    with_and_without_levels,
)
from causalinfo.inference.reach import Reach

_FEW_SPANS = 20  # rows × (1 − root)
# The estimators of a comparison share their design, and so need this test only once.
_OUTCOMES = WeakKeyDictionary[Design, dict[Query, Outcome]]()


class FlexibleTest:
    """Queries that share their target, their conditioning and their reach share one fit."""

    def __init__(self, design: Design, run: Run) -> None:
        self.linear = LinearTest(design, run)
        self.design, self.run, self.reaches = self.linear.design, run, self.linear.reaches
        self._found = _OUTCOMES.setdefault(design, {})

    def outcomes(self, queries: Sequence[Query]) -> list[Outcome]:
        design, groups = self.design, defaultdict[object, list[Query]](list)
        waiting = [query for query in queries if query not in self._found]
        of_panel = set(in_a_short_panel(design, waiting))
        for query in waiting:
            reach = self.reaches.of(query)
            fit = query.target, query.given, reach, reach.older(query), _with_background(design, query.source)
            groups[fit, query in of_panel].append(query)
        for outcomes in self.run.map(self._group, list(groups.values())):
            self._found.update(outcomes)
        return [self._found[query] for query in queries]

    def _group(self, members: Sequence[Query]) -> dict[Query, Outcome]:
        test = self._of_panel if in_a_short_panel(self.design, members[:1]) else self._of_recording
        return dict(zip(members, test(members, self.reaches.of(members[0])), strict=True))

    def _of_recording(self, members: Sequence[Query], reach: Reach) -> Iterator[Outcome]:
        design = self.reaches.rows(reach)
        scores = scores_for(design, members[0], reach)
        # Near a unit root, many curves blur the signs of the bias that a linear fit shows.
        wandering = [query for query in members if _wanders(self.design, query.source)]
        plain = dict(zip(wandering, self.linear.evidence(wandering), strict=True))
        for query in members:
            scanned = design.numbers(reach.scanned(query.source))
            if not scores.responses or scores.df <= scanned.shape[1] + 1:  # nothing is left to explain
                yield Outcome(1.0, TEST_NAME)
                continue
            looks = looks_at(design.number_lags(reach.scanned(query.source)), scan=reach.source > 1)
            least, timed = self.linear.clusters.effect(query), not is_scripted(design, query.source)
            chi_squares = scores.linear_chi_squares(scanned, looks, least, timed=timed)
            (smooth,) = evidence_of(chi_squares[None], looks, len(scores.responses), scores.free_rows(looks))
            linear = max(plain.get(query, smooth), smooth)
            yield _outcome(design, query, reach, scores, design.numbers(query.source), linear)

    def _of_panel(self, members: Sequence[Query], reach: Reach) -> Iterator[Outcome]:
        """Recursive residuals hold the target's past noise, which a source that echoes it would know."""
        design, target = forward_residuals(self.reaches.rows(reach), members[0], reach)
        given, older = with_and_without_levels(design, members[0].given), reach.older(members[0])
        scores = FeatureScores(target, given, design.numbers(older), n_means=design.n_means, spread=False)
        for query, linear in zip(members, self.linear.evidence(members), strict=True):
            source = with_and_without_levels(design, query.source)
            yield (
                _outcome(design, query, reach, scores, source, linear)
                if scores.responses
                else linear.outcome()
            )


def _outcome(
    design: Design, query: Query, reach: Reach, scores: FeatureScores, source: np.ndarray, linear: Evidence
) -> Outcome:
    """The linear looks' evidence, together with that of the other looks at the `source`."""
    bends = _can_bend(design, query.source)
    far = tuple(column for column in reach.scanned(query.source) if bends and column not in query.source)
    (curved, *by_kind), share = scores.curved_log_pvalues(
        source, design.numbers(far), np.array(design.number_lags(far)), bends=bends
    )
    shares = np.array([LINEAR_SHARE, share])
    both = combined(np.array([linear.log_pvalue, curved]), shares / shares.sum())
    parts = Parts(*np.exp([linear.log_pvalue, *by_kind]).tolist())
    return linear._replace(log_pvalue=float(both)).outcome()._replace(parts=parts)


def scores_for(
    design: Design, query: Query, reach: Reach, further: np.ndarray | None = None
) -> FeatureScores:
    """Given the query's conditions, the target's older past and any `further` columns.

    A curved effect of a channel acts on all of it, so the conditions also enter with their backgrounds.
    """
    signals, own = design.signals, {channel for channel, _ in query.target}
    whole = [
        column for column in _with_background(design, query.given) if column[0] not in own or column[1] == 1
    ]
    sources = dict(_with_background(design, query.source)[::-1]).items()
    given = [
        design.numbers(query.given),
        *(signals.with_background(channel)[design.rows - lag] for channel, lag in whole),
        *(signals.found[channel].fitted[design.rows - lag] for channel, lag in sources),  # type: ignore[index]
        *([] if further is None else [further]),
    ]
    spent = min(max(signals.found[channel].size for channel, _ in block) for block in query[:2])
    # The spread of counts follows their mean, and that of a short panel's unit cannot be told from its own past.
    spread = all(design.series.kinds[channel] == "continuous" for channel in own) and not has_short_units(
        design
    )
    target, older = design.numbers(query.target), design.numbers(reach.older(query))
    return FeatureScores(target, np.column_stack(given), older, n_means=design.n_means + spent, spread=spread)


def _can_bend(design: Design, columns: Columns) -> bool:
    """Any function of symbols, or of two values, is linear in their `numbers`."""
    channels = {channel: lag for channel, lag in columns if design.series.kinds[channel] != "symbol"}
    values = design.raw(list(channels.items()))
    return bool(((values.min(axis=0) < values) & (values < values.max(axis=0))).any())


def _wanders(design: Design, columns: Columns) -> bool:
    """Whether a source is so persistent that the rows hold few independent values of it."""
    values = design.columns(columns[:1])[:, 0]
    return bool(np.square(np.diff(values)).sum() < 2 * _FEW_SPANS * values.var())


def _with_background(design: Design, columns: Columns) -> Columns:
    """Those of numbers whose channel has a background that is fixed in time."""
    found, labels = design.signals.found, design.series.labels
    return tuple(
        c
        for c in columns
        if found[c[0]].fitted is not None and len(labels[c[0]]) <= 2 and not found[c[0]].recursive.size
    )
