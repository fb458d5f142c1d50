import io
import json

import numpy as np
import pandas as pd
import pytest

import causalinfo as ci
from causalinfo.cli import main

TABLE = pd.DataFrame(ci.simulate.PAIR.sample(200, rng=0).round(3), columns=["x", "y"])
DATED = TABLE.assign(year=1800 + np.arange(200))
GAPPED = TABLE.assign(x=TABLE["x"].mask(TABLE.index == 9))


@pytest.mark.parametrize(
    ("text", "hint", "options", "meant"),
    [
        (GAPPED.fillna(-99.9).to_csv(), "--missing=-99.9", "--missing -99.9", GAPPED),
        (DATED.melt("year").to_csv(), "--series='variable'", "--series variable", DATED),
        (DATED.set_index("year").T.to_csv(), "--dims='channel,time'", "--dims channel,time", DATED),
        (TABLE.assign(time=TABLE.index // 4).to_csv(), "--sfreq=", "--sfreq 4", TABLE),
        (TABLE.to_csv(index=False) + "Total,3.5", "--skip='202-'", "--skip 202-", TABLE),
        (TABLE.to_csv(index=False, header=["y", "y"]), "--names=", "--names x", TABLE),
    ],
    ids=["missing", "long", "wide", "packets", "total", "names"],
)
def test_a_refusal_names_the_option_that_reads_standard_input(
    monkeypatch, capsys, text, hint, options, meant
):
    def run(extra):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return main(f"test - --source x --target y --measure granger --lags 1 --json {extra}".split())

    assert run("") == 2
    assert hint in capsys.readouterr().err
    assert run(options) == 0
    expected = ci.granger(meant, "x", "y", lags=1).value
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(expected)
