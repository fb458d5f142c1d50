"""The default test for estimators that see more than linear links."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Outcome
from causalinfo.core.query import Columns, Query
from causalinfo.execution.run import Run
from causalinfo.inference.feature_scores import LINEAR_SHARE, FeatureScores
from causalinfo.inference.linear_test import TEST_NAME, LinearTest, evidence_of, is_scripted, panel_evidence
from causalinfo.inference.looks import combined, looks_at
from causalinfo.inference.panels import has_short_units, is_short_panel
from causalinfo.inference.reach import Reach, Reaches

_FEW_SPANS = 20  # rows × (1 − root)


class FlexibleTest:
    """Queries that share their target, their conditioning and their reach share one fit."""

    def __init__(self, design: Design, run: Run) -> None:
        design = design.for_test()
        self.design, self.run, self.reaches = design, run, Reaches(design)

    def outcomes(self, queries: Sequence[Query]) -> list[Outcome]:
        groups: dict[object, list[Query]] = defaultdict(list)
        for query in queries:
            groups[
                query.target, query.given, self.reaches.of(query), _with_background(self.design, query.source)
            ].append(query)
        found = self.run.map(self._group, list(groups.values()))
        by_query = {
            q: each
            for members, outcomes in zip(groups.values(), found, strict=True)
            for q, each in zip(members, outcomes, strict=True)
        }
        return [by_query[query] for query in queries]

    def _group(self, members: Sequence[Query]) -> list[Outcome]:
        reach = self.reaches.of(members[0])
        design = reach.rows(self.design)
        scores = scores_for(design, members[0], reach)
        widest = max(len(design.number_lags(reach.scanned(query.source))) for query in members)
        if (
            not scores.responses or scores.df <= widest + 1
        ):  # the conditioning leaves nothing to explain it with
            return [Outcome(1.0, TEST_NAME)] * len(members)
        return [self._outcome(design, query, reach, scores) for query in members]

    def _outcome(self, design: Design, query: Query, reach: Reach, scores: FeatureScores) -> Outcome:
        scanned = reach.scanned(query.source)
        if is_short_panel(self.design, [query]):
            linear = panel_evidence(self.design, query, reach)
        else:
            looks = looks_at(design.number_lags(scanned), scan=reach.source > 1)
            chi_squares = scores.linear_chi_squares(
                design.numbers(scanned), looks, timed=not is_scripted(design, query.source)
            )
            (linear,) = evidence_of(chi_squares[None], looks, len(scores.responses), scores.free_rows(looks))
        if _wanders(design, query.source):  # many curves blur the signs of its bias, which a linear fit shows
            linear = max(linear, *LinearTest(self.design, self.run).evidence([query]))
        far = tuple(column for column in scanned if column not in query.source)
        curved = scores.curved_log_pvalue(
            design.numbers(query.source), design.numbers(far), np.array(design.number_lags(far))
        )
        both = combined(np.array([linear.log_pvalue, curved]), np.array([LINEAR_SHARE, 1 - LINEAR_SHARE]))
        return linear._replace(log_pvalue=float(both)).outcome()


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
