"""The default test for estimators that see more than linear links."""

from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Outcome, Parts
from causalinfo.core.query import Columns, Query
from causalinfo.execution.run import Run
from causalinfo.inference.feature_scores import LINEAR_SHARE, FeatureScores
from causalinfo.inference.linear_test import TEST_NAME, Evidence, LinearTest, evidence_of, is_scripted
from causalinfo.inference.looks import combined, looks_at
from causalinfo.inference.panels import has_short_units, in_a_short_panel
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
        for query in (query for query in queries if query not in self._found):
            reach = self.reaches.of(query)
            fit = query.target, query.given, reach, reach.older(query), _with_background(design, query.source)
            groups[fit].append(query)
        for outcomes in self.run.map(self._group, list(groups.values())):
            self._found.update(outcomes)
        return [self._found[query] for query in queries]

    def _group(self, members: Sequence[Query]) -> dict[Query, Outcome]:
        # Near a unit root, many curves blur the signs of the bias that a linear fit shows.
        biased = in_a_short_panel(self.design, members) or [
            query for query in members if _wanders(self.design, query.source)
        ]
        plain = dict(zip(biased, self.linear.evidence(biased), strict=True))
        reach = self.reaches.of(members[0])
        design = self.reaches.rows(reach)
        scores = scores_for(design, members[0], reach)
        widest = max(len(design.number_lags(reach.scanned(query.source))) for query in members)
        if not scores.responses or scores.df <= widest + 1:  # the conditions leave nothing to explain
            return dict.fromkeys(members, Outcome(1.0, TEST_NAME))
        return {query: self._outcome(design, query, reach, scores, plain.get(query)) for query in members}

    def _outcome(
        self, design: Design, query: Query, reach: Reach, scores: FeatureScores, linear: Evidence | None
    ) -> Outcome:
        """`linear` is the evidence of the linear test, where the smooth regression alone would be biased."""
        scanned = reach.scanned(query.source)
        if not (linear and has_short_units(design)):
            looks = looks_at(design.number_lags(scanned), scan=reach.source > 1)
            timed = not is_scripted(design, query.source)
            chi_squares = scores.linear_chi_squares(
                design.numbers(scanned), looks, self.linear.clusters.effect(query), timed=timed
            )
            (smooth,) = evidence_of(chi_squares[None], looks, len(scores.responses), scores.free_rows(looks))
            linear = max(linear or smooth, smooth)
        far = tuple(column for column in scanned if column not in query.source)
        curved, *by_kind = scores.curved_log_pvalues(
            design.numbers(query.source), design.numbers(far), np.array(design.number_lags(far))
        )
        both = combined(np.array([linear.log_pvalue, curved]), np.array([LINEAR_SHARE, 1 - LINEAR_SHARE]))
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
