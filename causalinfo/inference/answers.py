"""Estimates and tests a batch of queries."""

from collections.abc import Sequence
from typing import NamedTuple

from causalinfo.core.protocol import Analytic, Estimate, Outcome, Prepared, Resampling, Test
from causalinfo.core.query import Query
from causalinfo.inference.resampling import Surrogates, resample

TestLike = str | Surrogates | None

# Further tests could only raise a p-value this large, which changes no decision at a usual level.
_CLEARLY_NULL = 0.25


class Answer(NamedTuple):
    estimate: Estimate
    outcome: Outcome | None

    @property
    def notes(self) -> tuple[str, ...]:
        return self.estimate.notes + (self.outcome.notes if self.outcome else ())


def answer(prepared: Prepared, queries: Sequence[Query], test: TestLike, family: int = 1) -> list[Answer]:
    """`family` is the number of tests that will be corrected together."""
    tests = declared_tests(prepared, test)
    estimates = prepared.estimate(queries)
    # A named test alone keeps its counted p-value; after a correction that could never be small enough.
    tail = family > 1 or not isinstance(test, Surrogates)
    if all(isinstance(each, Resampling) for each in tests):  # one query's tests in a row share their work
        outcomes = [_largest(prepared, [query], tests, family, tail)[0] for query in queries]
    else:
        outcomes = _largest(prepared, queries, tests, family, tail)
    return [Answer(*both) for both in zip(estimates, outcomes, strict=True)]


def _largest(
    prepared: Prepared, queries: Sequence[Query], tests: Sequence[Test], family: int, tail: bool
) -> list[Outcome | None]:
    largest: dict[int, Outcome] = {}
    for each in tests:
        unsettled = [i for i in range(len(queries)) if i not in largest or largest[i].pvalue <= _CLEARLY_NULL]
        outcomes = _run(prepared, [queries[i] for i in unsettled], each, family, tail) if unsettled else []
        for i, outcome in zip(unsettled, outcomes, strict=True):
            largest[i] = _larger(largest[i], outcome) if i in largest else outcome
    return [largest.get(i) for i in range(len(queries))]


def declared_tests(prepared: Prepared, test: TestLike) -> tuple[Test, ...]:
    if test is None:
        return ()
    if isinstance(test, Surrogates):
        return (test.declared(),)
    by_name = prepared.tests()
    if not isinstance(test, str) or test not in by_name:
        raise ValueError(
            f"The {prepared.estimator.name} estimator has no test {test!r}. "
            f"Use one of {tuple(by_name)}, Surrogates(...), or None for no test."
        )
    return by_name[test]


def _run(prepared: Prepared, queries: Sequence[Query], test: Test, family: int, tail: bool) -> list[Outcome]:
    if isinstance(test, Analytic):
        return test.outcomes(queries)
    return [resample(prepared, query, test, family, tail=tail) for query in queries]


def _larger(first: Outcome, second: Outcome) -> Outcome:
    """The largest of several p-values is valid wherever one of them is."""
    larger, other = (second, first) if second.pvalue > first.pvalue else (first, second)
    return larger._replace(
        null=other.null if larger.null is None else larger.null,
        textbook_pvalue=other.textbook_pvalue if larger.textbook_pvalue is None else larger.textbook_pvalue,
        notes=tuple(dict.fromkeys(first.notes + second.notes)),
    )
