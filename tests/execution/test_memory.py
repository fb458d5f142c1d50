"""Work that cannot fit is refused before it starts, against the limit that applies."""

import subprocess
import sys

import numpy as np
import pytest

import causalinfo as ci
from causalinfo.execution import memory
from causalinfo.study import study

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")


def noise(*shape):
    values = np.random.default_rng(0).standard_normal(shape)
    return ci.TimeSeries(values, names=[str(channel) for channel in range(shape[-1])])


@pytest.fixture(scope="module")
def data():
    return {"long": noise(3, 30_000, 2), "wide": noise(3, 4, 40_000), "many": noise(3, 2000, 100)}


SHIFTS = ci.Surrogates(n_resamples=10**9)
OF_A_GRAPH = ["network", "compare", "spectral_granger", "fit_var", "iggc"]
OF_A_PAIR = ["granger", "transfer_entropy", "decompose", "delay_scan", "lautum_transfer_entropy"]
OVERSIZE = [
    *((verb, "long", {"lags": lags}) for verb in OF_A_GRAPH for lags in (20_000, ci.Lags(max=20_000))),
    *((verb, "long", {"source": 0, "target": 1, "lags": 20_000}) for verb in OF_A_PAIR),
    *((verb, "wide", {}) for verb in OF_A_GRAPH),
    *(
        (verb, "wide", {"source": 0, "target": 1, "given": "rest"})
        for verb in [*OF_A_PAIR, "mutual_information"]
    ),
    *(("iggc", "many", {"lags": 20, name: True}) for name in ("flow", "fisher_matrix")),
    ("entropy_rate", "long", {"target": 0, "lags": 20_000}),
    ("delay_scan", "long", {"source": 0, "target": 1, "delays": range(1, 10**9)}),
    ("network", "long", {"test": SHIFTS}),
    ("spectral_granger", "long", {"n_freqs": 10**8}),
    ("time_course", "many", {"window": 1}),
    ("contrast", "many", {"window": 2, "second": noise(3, 2000, 100)}),
]


@pytest.mark.parametrize(("verb", "shape", "options"), OVERSIZE)
def test_oversize_requests_are_refused_before_any_work(verb, shape, options, data, monkeypatch):
    monkeypatch.setattr(memory, "_allowances", lambda: [(4e9, "the test allows")])
    monkeypatch.setattr(study, "signals_of", lambda *_, **__: pytest.fail("the work began"))
    with pytest.raises(ci.DataError, match=r"would need about .* the test allows 4\.0 GB"):
        getattr(ci, verb)(data[shape], **options)


@linux_only
def test_an_address_space_limit_is_heeded():
    script = """
import resource, psutil, causalinfo as ci
model = ci.VARModel.from_coefficients([[0.5, 0.3], [0, 0.5]])
model.spectra(10)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 5 * 10**8, -1))
model.spectra(2 * 10**6)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "DataError: These spectra would need about 1.0 GB of memory, and the process's limit" in said


@linux_only
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "1000"}),
        ("5:cpu:/\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": "1000"}),
    ],
)
def test_a_cgroup_limit_is_heeded(membership, files, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    memory.require_memory(1e8, "This", "")
    for name, content in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    with pytest.raises(ci.DataError, match="cgroup"):
        memory.require_memory(1e8, "This", "")


@pytest.mark.parametrize(
    ("fail", "message"),
    [(lambda: np.empty(2**58), "memory ran out"), (lambda: np.linalg.cholesky([[0.0]]), "cannot be fitted")],
)
def test_failures_that_no_check_foresaw_are_explained(fail, message):
    with pytest.raises(ci.DataError, match=message):
        ci.network(noise(100, 2), lags=1, test=ci.Surrogates(lambda source, rng: fail()))
