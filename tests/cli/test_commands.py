import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import causalinfo as ci
from causalinfo.cli import main

TABLE = pd.DataFrame(ci.simulate.example(300))


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)


@pytest.fixture
def answer(capsys):
    def run(command):
        assert main([*command.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("options", "verb", "keywords"),
    [
        (
            "--given squared --lags 2 --test f",
            "transfer_entropy",
            {"given": "squared", "lags": 2, "test": "f"},
        ),
        ("--given rest --max-lags 2", "transfer_entropy", {"given": "rest", "lags": ci.Lags(max=2)}),
        ("--source-lags 1,3 --test none", "transfer_entropy", {"source_lags": [1, 3], "test": None}),
        (
            "--surrogates shift --resamples 19 --seed 3",
            "transfer_entropy",
            {"test": ci.Surrogates("shift", n_resamples=19), "rng": 3},
        ),
        (
            "--measure directed_information --given 2 --side present",
            "directed_information",
            {"given": "squared", "side": "present"},
        ),
        ("--measure mutual_information", "mutual_information", {}),
        ("--background none", "transfer_entropy", {"background": None}),
        ("--periods 7,30", "transfer_entropy", {"background": ci.Background(periods=[7, 30])}),
    ],
)
def test_one_link_equals_the_library(answer, options, verb, keywords):
    printed = answer(f"test data.csv --source x --target linear --estimator gaussian {options}")
    expected = getattr(ci, verb)(TABLE, "x", "linear", estimator="gaussian", **keywords).to_dict()
    for field in ("measure", "value", "pvalue", "given", "side", "source_lags", "test", "seed"):
        assert printed[field] == pytest.approx(expected[field])


def test_granger_and_the_decomposition_agree(answer):
    link = "test data.csv --source x --target linear --lags 1"
    nats = answer(f"{link} --measure decompose --estimator gaussian")["forward"]["value"]
    assert answer(f"{link} --measure granger")["value"] == pytest.approx(2 * nats, rel=0.05)


def test_network_prints_and_writes_the_same_result(answer):
    printed = answer(
        "network data.csv --channels x,linear --given squared --save n.nc --csv n.csv --plot n.png"
    )
    assert printed["significant"]["data"] == [[False, True], [False, False]]
    assert printed == ci.load("n.nc").to_dict()
    assert pd.read_csv("n.csv")["significant"].tolist() == [True, False]


def test_the_example_tells_a_linear_link_from_a_nonlinear_one(answer, tmp_path):
    printed = answer("compare --example --estimators gaussian,kernel --report out.html")
    found = {link["target"]: link["found_by"] for link in printed["links"] if link["found_by"]}
    assert found == {"linear": "gaussian, kernel", "squared": "kernel"}
    assert "probably nonlinear" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_reading_options_reach_the_reader(answer):
    TABLE.assign(run=np.arange(300) // 100).to_csv("runs.csv", index=False, sep=";", decimal=",")
    printed = answer("network runs.csv --trial run --ignore squared --lags 2 --kind x=continuous")
    assert (printed["n_rows"], printed["value"]["coords"]["source"]) == (3 * 98, ["x", "linear"])
    np.savez("two.npz", a=TABLE.to_numpy().T, b=np.eye(3))
    assert answer("network two.npz --array a --dims channel,time --lags 1")["n_rows"] == 299


def test_a_cluster_and_a_checkpoint_give_the_same_network(answer, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = answer("network data.csv")
    with distributed.LocalCluster(1, 1, processes=False, dashboard_address=None) as cluster:
        assert (
            answer(f"network data.csv --scheduler {cluster.scheduler_address} --checkpoint work") == expected
        )
    assert (tmp_path / "work").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("network", "Give one FILE"),
        ("network absent.csv", "absent.csv: No such file"),
        ("network data.csv --lag 2", "No such option"),
        ("network data.csv --lags two", "--lags is 'two'"),
        ("network data.csv --alpha 5", "between 0 and 1"),
        ("network data.csv --estimator magic", "'magic'"),
        ("network data.csv --resamples 9", "--surrogates"),
        ("network data.csv --csv data.csv", "is the input"),
        ("compare data.csv --report absent/out.html", "folder that exists"),
        ("test data.csv --source x", "Missing option '--target'"),
        ("test data.csv --source x --target lineal", "Did you mean 'linear'"),
        ("test data.csv --source x --target linear --measure mutual_information --lags 2", "takes no --lags"),
        ("network two.npz", "--array=NAME"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(capsys, command, cause):
    np.savez("two.npz", a=np.eye(3), b=np.eye(3))
    assert main(command.split()) == 2
    printed, complaint = capsys.readouterr()
    assert (printed, complaint.count("\n")) == ("", 1)
    assert cause in complaint


def test_help_loads_no_numerical_library():
    script = "import sys; from causalinfo.cli import main; main(['compare', '--help']); print(*sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "--report" in words
    assert "numpy" not in words


def test_files_are_written_to_the_home_folder_though_the_pipe_is_closed(tmp_path):
    (home := tmp_path / "home").mkdir()
    reading, writing = os.pipe()
    os.close(reading)
    command = (
        "compare data.csv --estimator gaussian --lags 1 --json --save=~/a.nc --csv=~/a.csv --report=~/a.html"
    )
    done = subprocess.run(
        [sys.executable, "-c", "import sys, causalinfo.cli as cli; sys.exit(cli.main())", *command.split()],
        stdout=writing,
        stderr=subprocess.PIPE,
        env=os.environ | dict.fromkeys(["HOME", "USERPROFILE"], str(home)),
    )
    os.close(writing)
    assert {path.name for path in home.glob("a.*")} == {"a.nc", "a.csv", "a.html"}
    assert b"Error" not in done.stderr
