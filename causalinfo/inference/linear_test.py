"""The default test's linear looks, for a batch of queries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Outcome
from causalinfo.core.query import Column, Columns, Query
from causalinfo.execution.run import Run
from causalinfo.inference.clusters import Clusters
from causalinfo.inference.linear_scores import LinearScores
from causalinfo.inference.looks import Looks, combined, looks_at
from causalinfo.inference.panels import in_a_short_panel, panel_scores
from causalinfo.inference.reach import Reach, Reaches
from causalinfo.numerics.gram import Gram

TEST_NAME = "score"
_ROWS_A_SPARE_LAG = 50  # own lags this few cost a target nothing, so those that need fewer share one fit


class Evidence(NamedTuple):
    """What the looks at one link found. The statistic and its degrees of freedom are the best look's."""

    log_pvalue: float
    statistic: float
    df: tuple[int, int]
    delay: (
        int  # in a scan, the single lag with the most evidence; −1 if the first few lags together have more
    )

    def outcome(self) -> Outcome:
        return Outcome(float(np.exp(self.log_pvalue)), TEST_NAME, self.statistic, self.df)


def evidence_of(chi_squares: np.ndarray, looks: Looks, width: int, df: float) -> list[Evidence]:
    """From (link, feature), where each feature has `width` degrees of freedom."""
    log_pvalues = looks.log_pvalues(chi_squares, width, df)
    best = np.argmin(log_pvalues - np.log(looks.shares), axis=1)
    numerators = (looks.members.sum(axis=1) * width).astype(int)[best]
    statistics = np.vecdot(chi_squares, looks.members[best]) / numerators
    delays = looks.delays[np.argmin(np.where(looks.delays >= 0, log_pvalues, 1), axis=1)]
    is_near = looks.members[best, : looks.n_nested].any(axis=1)
    found = combined(log_pvalues, looks.shares), statistics, numerators, np.where(is_near, -1, delays)
    rows = zip(*(each.tolist() for each in found), strict=True)
    return [
        Evidence(log_pvalue, statistic, (top, round(df)), lag) for log_pvalue, statistic, top, lag in rows
    ]


def is_scripted(design: Design, columns: Columns) -> bool:
    """Whether these are a stimulus that was set in advance. Its cycle is a cause, so sharing it is no chance."""
    return all(design.signals.found[channel].scripted for channel, _ in columns)


class _Kind(NamedTuple):
    """Of a source."""

    lags: tuple[int, ...]
    scripted: bool


class _Family(NamedTuple):
    """Queries of one shape that share a model."""

    scope: frozenset[Column]
    reach: Reach
    source: _Kind
    target: tuple[int, int, bool]  # how many present and older columns, and whether it is in the scope


class LinearTest:
    """Without `robust`, the scores have the usual variance alone, which is enough for choosing lags."""

    def __init__(self, design: Design, run: Run, *, robust: bool = True) -> None:
        design = design.for_test()
        self.design, self.run, self.robust, self.reaches = design, run, robust, Reaches(design)
        self.clusters = Clusters(design)
        self._latest: Gram | None = None

    def outcomes(self, queries: Sequence[Query]) -> list[Outcome]:
        return [each.outcome() for each in self.evidence(queries)]

    def evidence(self, queries: Sequence[Query]) -> list[Evidence]:
        of_panel = in_a_short_panel(self.design, queries)
        found = dict(zip(of_panel, self.run.map(self._of_panel, of_panel, "testing"), strict=True))
        for families in self._by_depth([query for query in queries if query not in found]):
            gram = self._gram(families)
            answers = self.run.map(lambda each: self._family(gram, *each), list(families.items()), "testing")  # noqa: B023
            for members, answer in zip(families.values(), answers, strict=True):
                found.update(zip(members, answer, strict=True))
        return [found[query] for query in queries]

    def _of_panel(self, query: Query) -> Evidence:
        design, reach = self.design, self.reaches.of(query)
        looks = looks_at(design.number_lags(reach.scanned(query.source)), scan=reach.source > 1)
        chi_squares, df = panel_scores(self.reaches.rows(reach), query, reach, looks)
        chi_squares /= self.clusters.effect(query)
        return evidence_of(chi_squares[None], looks, len(design.number_lags(query.target)), df)[0]

    def _by_depth(self, queries: Sequence[Query]) -> Iterator[dict[_Family, list[Query]]]:
        """The families that share a Gram matrix. Targets with a long memory get their own, to cost the rest no rows."""
        kinds = {
            source: _Kind(tuple(lag for _, lag in source), is_scripted(self.design, source))
            for source in {query.source for query in queries}
        }
        groups: dict[tuple[object, ...], list[Query]] = defaultdict(list)
        for query in queries:
            source, target, scope = query
            groups[scope, target, kinds[source], source[0][0] == target[0][0]].append(query)
        usual, by_depth = max(self.design.depth, self.design.n_rows // _ROWS_A_SPARE_LAG), defaultdict(list)
        for members in groups.values():
            reach = self.reaches.of(members[0])
            by_depth[reach.own > max(usual, reach.source)].append((members, reach))
        for chosen in by_depth.values():
            longest = max(reach.own for _, reach in chosen)
            families: dict[_Family, list[Query]] = defaultdict(list)
            for members, reach in chosen:
                source, target, scope = query = members[0]
                reach = reach._replace(own=longest) if self.reaches.applies(query) else reach
                inside = scope.issuperset(target)
                predictors = scope if inside or scope.isdisjoint(target) else scope.difference(target)
                shape = len(target), len(reach.own_past(query)), inside
                families[_Family(reach.widened(predictors, target), reach, kinds[source], shape)] += members
            yield families

    def _gram(self, families: dict[_Family, list[Query]]) -> Gram:
        """The latest is kept, since a network's instantaneous edges need no further columns."""
        columns: set[Column] = set()
        for family, members in families.items():
            sources, targets = _blocks(family.reach, members)
            columns.update(family.scope, *sources.values(), *targets.values())
        design = self.reaches.rows(Reach(*map(max, zip(*(each.reach for each in families), strict=True))))
        latest = self._latest
        if latest is None or latest.table.n_rows != design.n_rows or not columns.issubset(latest.position):
            latest = self._latest = Gram(design, sorted(columns))
        return latest

    def _family(self, gram: Gram, family: _Family, members: Sequence[Query]) -> list[Evidence]:
        sources, targets = _blocks(family.reach, members)
        width, looks = len(members[0].target), _looks(family.reach, members[0].source)
        scores = LinearScores(
            gram, family.scope, list(sources.values()), list(targets.values()), width, looks.scans
        )
        source_of, target_of = ({block: i for i, block in enumerate(each)} for each in (sources, targets))
        pairs = np.array([(source_of[source], target_of[target]) for source, target, _ in members])
        sizes = [
            [max(self.design.signals.found[c].size for c, _ in block) for block in each]
            for each in (sources, targets)
        ]
        spent = np.minimum(np.take(sizes[0], pairs[:, 0]), np.take(sizes[1], pairs[:, 1]))
        least = np.array(list(map(self.clusters.effect, members))) if self.robust else None
        chi_squares = scores.chi_squares(pairs, looks, spent, least=least, timed=not family.source.scripted)
        return evidence_of(chi_squares, looks, width, scores.df)


def _blocks(reach: Reach, members: Sequence[Query]) -> tuple[dict[Columns, Columns], dict[Columns, Columns]]:
    """The columns that the test takes for each source, and for each target."""
    by_target = {query.target: query for query in members}
    sources = {source: reach.scanned(source) for source in dict.fromkeys(query.source for query in members)}
    return sources, {target: reach.own_past(query) + target for target, query in by_target.items()}


def _looks(reach: Reach, source: Columns) -> Looks:
    return looks_at(tuple(lag for _, lag in reach.scanned(source)), scan=reach.source > 1)
