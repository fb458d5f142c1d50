"""Conditional mutual information as the difference of two networks' held-out negative log-likelihoods."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from causalinfo.core.design import Design
from causalinfo.core.query import Column, Columns, Query
from causalinfo.estimators.neural.density import Density
from causalinfo.estimators.neural.grower import Grower, best_of
from causalinfo.estimators.neural.likelihoods import NORMAL
from causalinfo.estimators.neural.models import Grown, LikelihoodName
from causalinfo.estimators.neural.readouts import in_nats, input_precision
from causalinfo.estimators.neural.responses import likelihood_for
from causalinfo.estimators.neural.runtime import single_threaded
from causalinfo.estimators.neural.table import Table
from causalinfo.execution.run import Run


class Prediction(NamedTuple):
    """What one network is to do. `inputs` are sorted, so that equal predictions are fitted once."""

    target: Column
    inputs: Columns


class Information(NamedTuple):
    value: float
    iggc: float
    """Summed over the source's columns."""
    iggc_nats: float


class Effect(NamedTuple):
    """A network's held-out output in each row, split by what the source did."""

    expected: np.ndarray
    """Had the source been as the conditioning predicts."""
    change: np.ndarray
    """What the rest of the source adds."""
    confirmed: bool
    """Whether the target moves with that change, and not against it."""


class Predictions:
    """The fitted densities of some predictions."""

    @single_threaded()
    def __init__(
        self, design: Design, wanted: Iterable[Prediction], model: Grown, likelihood: LikelihoodName, run: Run
    ) -> None:
        wanted = list(dict.fromkeys(wanted))
        targets = {each.target[0] for each in wanted}
        columns = tuple(sorted({column for each in wanted for column in each.inputs}))
        likelihoods = {channel: likelihood_for(design.series, channel, likelihood) for channel in targets}
        self._table = Table(design, columns, likelihoods, run)
        self._grower = Grower(self._table, model)
        problems = [self._grower.problem(each.target[0], each.inputs) for each in wanted]
        densities = self._grower.densities(problems, [best_of(each) for each in self._grower.terms(problems)])
        self._densities: dict[Prediction, Density] = dict(zip(wanted, densities, strict=True))

    @single_threaded()
    def surprise(self, prediction: Prediction) -> np.ndarray:
        """(row,): the held-out negative log-likelihood, in the data's own units."""
        density, channel = self._densities[prediction], prediction.target[0]
        parts = [
            density.surprise(self._grower.block(rows), self._table.response(channel, rows))
            for rows in self._table.chunks()
        ]
        unit = self._table.design.scale[channel] if density.likelihood is NORMAL else 1.0
        return torch.cat(parts).cpu().numpy() + np.log(unit)

    @single_threaded()
    def information(self, queries: Sequence[Query]) -> list[Information]:
        """For queries with one target column, whose two predictions were among those wanted."""
        pairs = [pair_of(query) for query in queries]
        sources: dict[Prediction, set[Columns]] = defaultdict(set)
        for query, (_, full) in zip(queries, pairs, strict=True):
            sources[full].add(query.source)
        losses, fishers = self._evaluate(sources)
        nats = {}
        for full, blocks in sources.items():
            precision = input_precision(self._table.design, full.inputs)
            for source in blocks:
                places = [full.inputs.index(column) for column in source]
                nats[full, source] = float(in_nats(fishers[full, source], precision[np.ix_(places, places)]))
        return [
            Information(
                self._gain(losses, reduced, full),
                float(fishers[full, query.source].trace()),
                nats[full, query.source],
            )
            for query, (reduced, full) in zip(queries, pairs, strict=True)
        ]

    def uses_source(self, query: Query) -> bool:
        source = self._table.tensor(np.array(self._table.positions(query.source)))
        return bool(torch.isin(source, self._densities[pair_of(query)[1]].used()).any())

    @single_threaded()
    def effect(self, query: Query, surprises: np.ndarray) -> Effect:
        """Of the source's `surprises` (row, column), which are given for the first rows."""
        density, rows = self._densities[pair_of(query)[1]], slice(len(surprises))
        block = self._grower.block(rows)
        actual = block.output(density.mean)
        block.values[self._table.positions(query.source)] -= self._table.tensor(surprises.T)
        expected = block.output(density.mean)
        change, score = (
            actual - expected,
            density.likelihood.score(expected, self._table.response(query.target[0][0], rows)),
        )
        return Effect(
            expected.cpu().numpy(), change.cpu().numpy(), bool(score @ (change - change.mean()) > 0)
        )

    def _evaluate(
        self, sources: dict[Prediction, set[Columns]]
    ) -> tuple[dict[Prediction, float], dict[tuple[Prediction, Columns], np.ndarray]]:
        """One pass over the rows: each density's mean loss, and the Fisher matrix of each of its `sources`."""
        table, n_rows = self._table, self._table.design.n_rows
        losses: dict[Prediction, float] = defaultdict(float)
        fishers: dict[tuple[Prediction, Columns], np.ndarray] = {}
        for rows in table.chunks():
            block = self._grower.block(rows)
            responses = {channel: table.response(channel, rows) for channel in table.likelihoods}
            for prediction, density in self._densities.items():
                response = responses[prediction.target[0]]
                losses[prediction] += float(density.surprise(block, response).sum()) / n_rows
                for source in sources.get(prediction, ()):
                    found = density.derivatives(
                        block, response, table.tensor(np.array(table.positions(source)))
                    )
                    share = found.fisher_matrix().cpu().numpy() / n_rows
                    fishers[prediction, source] = fishers.get((prediction, source), 0) + share
        return losses, fishers

    def _gain(self, losses: dict[Prediction, float], reduced: Prediction, full: Prediction) -> float:
        if self._densities[reduced].exact:
            return 0.0
        return np.inf if self._densities[full].exact else losses[reduced] - losses[full]


def pair_of(query: Query) -> tuple[Prediction, Prediction]:
    """The reduced and the full prediction of a query with one target column."""
    return Prediction(query.target[0], query.given), Prediction(query.target[0], query.predictors)


def chain_of(target: Columns, given: Columns) -> list[Prediction]:
    """A block's density as a product: each column given the ones before it."""
    return [Prediction(column, tuple(sorted(given + target[:i]))) for i, column in enumerate(target)]
