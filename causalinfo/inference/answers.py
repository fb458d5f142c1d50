"""Estimates and tests a batch of queries."""

from collections.abc import Sequence
from typing import NamedTuple

from causalinfo.core.protocol import Estimate, Outcome, Prepared
from causalinfo.core.query import Query
from causalinfo.inference.linear_test import TEST_NAME, is_scripted
from causalinfo.inference.resampling import Surrogates, resample

TestLike = str | Surrogates | None

_SCRIPTED = Outcome(1.0, TEST_NAME, notes=("A stimulus is set in advance, so no link leads into it.",))


class Answer(NamedTuple):
    estimate: Estimate
    outcome: Outcome | None

    @property
    def notes(self) -> tuple[str, ...]:
        return self.estimate.notes + (self.outcome.notes if self.outcome else ())


def is_textbook(test: TestLike) -> bool:
    """Whether a test is asked for by a name under which other tools have it."""
    return isinstance(test, str) and test not in ("auto", "features", "learned")


def answer(prepared: Prepared, queries: Sequence[Query], test: TestLike, family: int = 1) -> list[Answer]:
    """`family` is the number of tests that will be corrected together."""
    by_name = prepared.tests()
    if not (test is None or isinstance(test, Surrogates) or (isinstance(test, str) and test in by_name)):
        raise ValueError(
            f"The {prepared.estimator.name} estimator has no test {test!r}. "
            f"Use one of {tuple(by_name)}, Surrogates(...), or None for no test."
        )
    if isinstance(test, Surrogates):
        test.require_room(len(queries))
    estimates = prepared.estimate(queries)
    if test is None:
        return [Answer(estimate, None) for estimate in estimates]
    if isinstance(test, Surrogates):
        outcomes = [
            resample(prepared, query, test, family) for query in prepared.run.each(queries, "surrogates")
        ]
    else:
        outcomes = by_name[test](queries)
    design = prepared.design.for_test()
    if any(found.scripted for found in design.signals.found):
        into = (is_scripted(design, q.target) and all(lag for _, lag in q.source) for q in queries)
        outcomes = [_SCRIPTED if is_into else each for is_into, each in zip(into, outcomes, strict=True)]
    return [Answer(*both) for both in zip(estimates, outcomes, strict=True)]
