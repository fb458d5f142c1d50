"""A checkpoint never gives another analysis's numbers, nor damaged ones."""

import inspect
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import causalinfo as ci
from causalinfo.execution import workers
from causalinfo.execution.checkpoints import Checkpoint

NAMES = ["x", "y", "z"]


def trials(seed, **attributes):
    """x drives y, on top of an evoked response."""
    values = np.random.default_rng(seed).standard_normal((12, 40, 3)) + np.sin(np.arange(40) / 3)[:, None]
    values[:, 1:, 1] += 0.4 * values[:, :-1, 0]
    return ci.TimeSeries(values, **{"names": NAMES} | attributes)


SHIFTS = ci.Surrogates("shift", n_resamples=9)
ONE_LINK = {"source": "x", "target": "y"}
BASE = {
    "network": {"data": trials(0), "lags": 1},
    "compare": {"data": trials(0), "lags": 1, "estimators": ["gaussian"]},
    "time_course": {"data": trials(0), "lags": 1, "window": 20, "step": 15},
    "contrast": {"first": trials(0), "second": trials(1), "lags": 1, "n_resamples": 9},
}
SERIES = [
    trials(2),
    trials(0, conditions=[0, 1] * 6),
    trials(0, stimuli=["x"]),
    trials(0, mask=np.arange(480).reshape(12, 40) % 50 == 7),
    trials(0, sfreq=0.5),
    trials(0, start=-3),
    trials(0, names=NAMES[::-1]),
]
# For each option: its other values, and what else must be set for it to matter.
CHANGES = {
    "data": (SERIES, {}),
    "first": (SERIES[:4], {}),
    "second": (SERIES[:4], {}),
    "paired": ([True], {}),
    "unit": (
        ["subject"],
        {
            "first": list(trials(0).values.reshape(4, 120, 3)),
            "second": list(trials(1).values.reshape(4, 120, 3)),
        },
    ),
    "source": (["z"], ONE_LINK),
    "target": (["z"], ONE_LINK),
    "measure": (["directed_information", "instantaneous_exchange"], {}),
    "band": ([(0.2, 0.3)], {"band": (0.1, 0.2)}),
    "frequencies": ([[0.3]], {"frequencies": [0.1]}),
    "window": ([10], {}),
    "step": ([10], {"window": 20}),
    "channels": ([["y", "x"], {"one": ["x", "z"], "other": "y"}], {}),
    "given": (["z"], {"channels": ["x", "y"]}),
    "side": (["present"], {}),
    "conditional": ([False], {}),
    "search": ([True], {}),
    "coupling": ([False], {}),
    "self_links": ([True], {}),
    "time_reversed": ([True], {}),
    "lags": ([2, "auto", ci.Lags(max=3)], {}),
    "estimator": ([ci.KSG(k=5), "gaussian"], {"estimator": "ksg", "channels": ["x", "y"]}),
    "estimators": ([[ci.KSG(k=5)]], {"estimators": ["ksg"], "channels": ["x", "y"]}),
    "test": (["f", None, SHIFTS], {}),
    "n_resamples": ([19], {}),
    "alpha": ([0.5], {}),
    "correction": (["holm"], {}),
    "evoked": (["keep"], {}),
    "background": ([None, ci.Background(lines=[0.2])], {}),
    "rng": ([1], {"test": SHIFTS}),
    "n_jobs": ([1], {}),
    "device": (["cpu"], {}),
    "progress": ([False], {}),
}


def options_of(verb):
    return [name for name in inspect.signature(getattr(ci, verb)).parameters if name != "checkpoint"]


def assert_fresh(verb, path, before, *afters):
    verb(**before, checkpoint=path)
    for after in afters:
        fresh = verb(**before | after).to_dict()
        assert verb(**before | after, checkpoint=path).to_dict() == fresh  # beside the other answers
        assert verb(**before | after, checkpoint=path).to_dict() == fresh  # read back


@pytest.mark.parametrize(("verb", "option"), [(verb, option) for verb in BASE for option in options_of(verb)])
def test_changing_an_option_gives_the_numbers_of_a_fresh_run(verb, option, tmp_path):
    values, needed = CHANGES[option]  # a new option needs an entry there
    before = BASE[verb] | {name: each for name, each in needed.items() if name in options_of(verb)}
    assert_fresh(getattr(ci, verb), tmp_path, before, *({option: value} for value in values))


def test_a_maximum_statistic_does_not_reuse_plain_answers(tmp_path):
    assert_fresh(ci.network, tmp_path, BASE["network"] | {"test": SHIFTS}, {"correction": "max"})


def test_stimulus_locked_symbols_with_and_without_their_response(tmp_path):
    """Symbols keep their codes either way, so their values alone do not tell the two analyses apart."""
    rng = np.random.default_rng(0)
    script = rng.integers(3, size=30)
    codes = [
        np.where(rng.random((40, 30)) < 0.6, np.roll(script, lag), rng.integers(3, size=(40, 30)))
        for lag in (0, 1)
    ]
    call = {
        "data": np.array(list("abc"))[np.stack(codes, -1)],
        "lags": 1,
        "evoked": "keep",
        "background": None,
    }
    assert_fresh(ci.network, tmp_path, call, {"evoked": "remove"}, {"evoked": "remove", "background": "auto"})


def test_dates_that_suggest_a_weekly_season(tmp_path):
    week = 0.3 * np.sin(2 * np.pi * np.arange(300) / 7)[:, None]
    table = pd.DataFrame(ci.simulate.PAIR.sample(300, rng=0) + week)
    dated = table.set_index(pd.date_range("2020-01-01", periods=300))
    assert_fresh(ci.network, tmp_path, {"data": table, "lags": 1}, {"data": dated})


HELPER = """
import functools
LEAST = 5
@functools.cache
def most(): return 90
def amount(rng): return rng.integers(LEAST, most())
"""
MODULE = """
import numpy as np
import helper
def rolled(source, rng, sign=1): return np.roll(source, sign * helper.amount(rng), 0)
def lazily(source, rng):
    from helper import amount
    return np.roll(source, amount(rng), 0)
class Roller:
    def __call__(self, source, rng): return rolled(source, rng)[::+1]
"""


@pytest.mark.parametrize(
    ("method", "old", "new"),
    [
        ("rolled", "sign * helper", "3 + helper"),
        ("rolled", "sign=1", "sign=2"),
        ("rolled", "LEAST = 5", "LEAST = 40"),
        ("rolled", "return 90", "return 20"),
        ("lazily", "LEAST = 5", "LEAST = 40"),
        ("Roller()", "::+1", "::-1"),
    ],
)
def test_a_surrogate_function_edited_in_an_imported_module(method, old, new, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def call(replacement):
        for name, source in (("helper", HELPER), ("mine", MODULE)):
            (tmp_path / f"{name}.py").write_text(source.replace(old, replacement))
            sys.modules.pop(name, None)
        test = ci.Surrogates(eval(method, vars(__import__("mine"))), n_resamples=49)
        return {"data": ci.simulate.PAIR.sample(100, rng=0), "lags": 1, "test": test}

    before = ci.network(**call(old), checkpoint=tmp_path).to_dict()
    fresh = ci.network(**call(new)).to_dict()
    assert ci.network(**call(new), checkpoint=tmp_path).to_dict() == fresh != before
    monkeypatch.delattr(workers, "_perform")  # the same code resumes, with nothing left to compute
    assert ci.network(**call(old), checkpoint=tmp_path).to_dict() == before


def test_a_script_with_its_own_surrogates_resumes_in_a_new_process(tmp_path):
    script = """
import dataclasses, sys, causalinfo as ci, numpy as np
@dataclasses.dataclass
class Shuffler:
    axis: int = 0
    def __call__(self, source, rng): return print("drawn") or rng.permutation(np.array(source), self.axis)
ci.network(ci.simulate.example(200), test=ci.Surrogates(Shuffler(), n_resamples=3), checkpoint="run")
"""
    first, second = (subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) for _ in "12")
    assert (b"drawn" in first, second) == (True, b"")


def test_code_that_cannot_be_hashed_still_runs(tmp_path):
    lock = threading.Lock()
    test = ci.Surrogates(lambda source, rng: lock and rng.permutation(source), n_resamples=3)
    with pytest.warns(UserWarning, match="reuses nothing"):
        assert_fresh(ci.network, tmp_path, BASE["network"], {"test": test})


@pytest.mark.filterwarnings("ignore:The damaged checkpoint")
def test_damage_loses_answers_and_changes_none(tmp_path, damaged_copies):
    answers = {f"{key:064}": np.random.default_rng(key).random(100).tolist() for key in range(6)}
    checkpoint = Checkpoint(path := tmp_path / "run")
    for key, answer in answers.items():
        checkpoint.put(key, answer)
    kept = []
    for content in damaged_copies(path.read_bytes(), flips=200):
        path.write_bytes(content)
        checkpoint = Checkpoint(path)
        kept.append(sum(checkpoint.get(key) is not None for key in answers))
        for key, answer in answers.items():
            if checkpoint.get(key) is None:
                checkpoint.put(key, answer)
            assert checkpoint.get(key) == answer
    assert np.median(kept) >= len(answers) - 1
