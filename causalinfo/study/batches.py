"""Answers many queries as tasks for the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.nulls import Null
from causalinfo.core.protocol import Estimator, Prepared
from causalinfo.core.query import Query
from causalinfo.execution.run import Run
from causalinfo.execution.workers import Workers
from causalinfo.inference.answers import Answer, TestLike, answer
from causalinfo.study.appraisal import appraisals

_FEW_TARGETS = 4


class Sheet(NamedTuple):
    """The answers to a list of queries, as one array for each quantity."""

    value: np.ndarray
    pvalue: np.ndarray
    diagnostics: dict[str, np.ndarray]
    tests: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass
class Examiner:
    """The work of one task: estimates and tests its queries. Tasks on one machine share one Prepared."""

    estimator: Estimator
    test: TestLike
    family: int
    shared_null: tuple[Null, int] | None = None
    """A null and its number of draws, for a maximum statistic; they come back as the diagnostic "draws"."""
    prepared: dict[object, Prepared] = field(default_factory=dict)
    """Examiners that are given one dict share their fits. It stays behind when a task is pickled."""
    appraised: bool = False
    """Whether the diagnostics also get what a comparison needs to weigh this estimator against others."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"prepared": {}}

    def __call__(self, design: Design, run: Run, queries: Sequence[Query]) -> list[dict[str, Any]]:
        prepared = self.prepared.setdefault(
            (id(self.estimator), design, run), self.estimator.prepare(design, run)
        )
        answers = answer(prepared, queries, self.test, self.family)
        entries = list(map(_entry, answers))
        if self.appraised:
            for entry, appraisal in zip(entries, appraisals(prepared, queries, answers), strict=True):
                entry["diagnostics"] |= appraisal
        if self.shared_null:
            null, n_draws = self.shared_null
            for entry, query in zip(entries, queries, strict=True):
                draws = prepared.resampled(query, null, range(n_draws))
                entry["diagnostics"]["draws"] = np.append(prepared.observed(query, null), draws)
        return entries


def _entry(found: Answer) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "value": found.estimate.value,
        "notes": found.notes,
        "diagnostics": dict(found.estimate.diagnostics),
    }
    if outcome := found.outcome:
        entry |= {"pvalue": outcome.pvalue, "test": outcome.test}
        if outcome.textbook_pvalue is not None:
            entry["diagnostics"]["textbook_pvalue"] = outcome.textbook_pvalue
    return entry


def examine(
    workers: Workers, design: Design, examiner: Examiner, queries: Sequence[Query]
) -> list[dict[str, Any]]:
    """One entry for each query, in order. How they are split into tasks never depends on the workers."""
    if examiner.estimator.joint:
        return workers.map(examiner, design, [queries], examiner.estimator.name)[0]
    tasks = _by_target(queries)
    answered = workers.map(
        examiner, design, [[queries[i] for i in task] for task in tasks], examiner.estimator.name
    )
    entries = {
        i: entry
        for task, done in zip(tasks, answered, strict=True)
        for i, entry in zip(task, done, strict=True)
    }
    return [entries[i] for i in range(len(queries))]


def _by_target(queries: Sequence[Query]) -> list[list[int]]:
    """A few targets would not keep the workers busy, so their links are split further by full model."""
    is_few = len({query.target for query in queries}) <= _FEW_TARGETS
    groups: dict[object, list[int]] = {}
    for position, query in enumerate(queries):
        groups.setdefault((query.target, is_few and query.scope), []).append(position)
    return list(groups.values())


def tabulate(entries: Sequence[dict[str, Any]]) -> Sheet:
    names = dict.fromkeys(name for entry in entries for name in entry["diagnostics"])
    stacked = {name: _stack([entry["diagnostics"].get(name) for entry in entries]) for name in names}
    return Sheet(
        np.array([entry["value"] for entry in entries], dtype=float),
        np.array([entry.get("pvalue", np.nan) for entry in entries], dtype=float),
        {name: array for name, array in stacked.items() if array is not None},
        tuple(dict.fromkeys(entry["test"] for entry in entries if "test" in entry)),
        tuple(dict.fromkeys(note for entry in entries for note in entry["notes"])),
    )


def _stack(items: Sequence[Any]) -> np.ndarray | None:
    """One array, with NaN for an absent item; None unless the items are numbers of one shape."""
    arrays = {position: np.asarray(item) for position, item in enumerate(items) if item is not None}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) != 1 or any(array.dtype.kind not in "biuf" for array in arrays.values()):
        return None
    stacked = np.full((len(items), *shapes.pop()), np.nan)
    stacked[list(arrays)] = list(arrays.values())
    return stacked
