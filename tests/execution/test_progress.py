"""What a long call shows, on a clock that only the work moves."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tqdm.auto

import causalinfo as ci
from causalinfo.execution import progress
from causalinfo.execution.run import Run, reproducible
from causalinfo.execution.workers import Workers

DATA = ci.simulate.PAIR.sample(200, rng=0)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def bars(monkeypatch):
    """For each bar, its texts and then "closed"."""
    bars = []

    class Bar:
        write = staticmethod(lambda line, file: print(line, file=file))

        def __init__(self, **options):
            bars.append(texts := [])
            self.set_description_str, self.close = texts.append, lambda: texts.append("closed")

    monkeypatch.setattr(tqdm.auto, "tqdm", Bar)
    return bars


@reproducible
def nested_loops(clock, seconds, run):
    """Ten outer items of ten inner ones each."""
    for outer in run.each(range(10), "outer"):
        for inner in Run().each(range(10), "inner"):
            clock.now += seconds(10 * outer + inner)


def test_the_time_left_covers_the_outer_loop(clock, bars):
    nested_loops(clock, lambda item: 1, Run(progress=True))
    assert bars == [[*(f"outer: inner, about {left} s left" for left in range(99, -1, -1)), "closed"]]


@pytest.mark.parametrize(
    ("seconds", "shown", "lines"),
    [
        (
            lambda item: 60,
            None,
            ["causalinfo: At this pace, the call needs about 98 minutes more. Ctrl-C stops it."],
        ),
        (lambda item: 60, False, []),
        (lambda item: 5, None, []),
        (lambda item: 0.01 if item else 20, None, []),  # the first item compiles
    ],
)
def test_one_line_for_work_of_over_ten_minutes(seconds, shown, lines, clock, capsys):
    nested_loops(clock, seconds, Run(progress=shown))
    assert capsys.readouterr().err.splitlines() == lines


def test_the_time_left_allows_for_steps_that_have_not_begun(clock, bars):
    @reproducible
    def verb():
        with Workers(None, 1, "cpu", True, steps=3) as workers:
            for label in ("lags", "gaussian", "knn"):
                for _ in workers.run.each(range(2), label):
                    clock.now += 10
                workers.step_done()

    verb()
    assert bars[0][::2] == [
        "lags, about 50 s left",
        "gaussian, about 30 s left",
        "knn, about 10 s left",
        "closed",
    ]


def test_items_that_run_side_by_side_share_their_time(clock):
    with progress.opened("targets", 128, None, at_once=64) as stage:
        stage.counted()
        assert stage.seconds_left(60) == 60


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_comparison_has_one_bar(n_jobs, bars):
    ci.compare(DATA, estimators=["gaussian", "ksg"], progress=True, n_jobs=n_jobs)
    assert [texts[-1] for texts in bars] == ["closed"]


@pytest.mark.parametrize("estimator", ["gaussian", "ksg", "kernel", ci.Discrete(bins=2)])
def test_a_hundred_million_surrogates_are_announced(estimator, clock, monkeypatch):
    def slow(source, rng):
        clock.now += 1
        return np.roll(source, 50, axis=0)

    monkeypatch.setattr(progress, "tell", sys.exit)
    monkeypatch.setattr("causalinfo.inference.resampling._DRAWS_AT_ONCE", 4)
    with pytest.raises(SystemExit, match=r"needs about 1,15\d days"):
        ci.transfer_entropy(
            DATA, 0, 1, lags=1, estimator=estimator, test=ci.Surrogates(slow, n_resamples=10**8)
        )
