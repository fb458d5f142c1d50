import numpy as np
import pytest

import causalinfo as ci
from benchmarks import harness


@pytest.mark.parametrize(("runs", "allowed"), [(300, 28), (1000, 75)])
def test_the_bound_on_a_size(runs, allowed):
    def holds(rejected):
        return harness.Rejections("null", np.where(np.arange(runs) < rejected, 0.01, 0.5)).holds_size

    assert holds(allowed)
    assert not holds(allowed + 1)


def test_runs_resume_and_refusals_do_not_flatter_the_rate(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "RUNS", tmp_path)
    seeds = []

    def pvalue(seed):
        seeds.append(seed)
        if len(seeds) % 2:
            raise ci.DataError("refused")
        return 0.01

    harness.rejections("study", "null", pvalue, runs=3)
    result = harness.rejections("study", "null", pvalue, runs=10)
    assert len(seeds) == len(set(seeds)) == 10
    assert (result.refused, result.rate()) == (5, 1)
