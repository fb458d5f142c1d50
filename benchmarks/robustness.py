"""How soon an oversize request is refused, Ctrl-C is obeyed, and a long job says that it is long. Linux only.

Each call runs in a process of its own. The clock starts once the data exist and the verb is imported.
"""

import argparse
import resource
import select
import signal
import subprocess
import sys
import time

from .harness import table

CAP = 4 * 10**9
SETUP = """
import numpy as np, causalinfo as ci
rng = np.random.default_rng(0)
def noise(*shape):
    return ci.TimeSeries(rng.standard_normal(shape), names=[str(c) for c in range(shape[-1])])
def linked(rows, channels, trials=None):
    return ci.simulate.random_var(channels, 2, rng=0).sample(rows, trials=trials, rng=0)
def spikes(*shape):
    return ci.TimeSeries(rng.poisson(0.05, shape), kinds="count", names=[str(c) for c in range(shape[-1])])
def shifts(count):
    return ci.Surrogates("shift", n_resamples=count)
model = ci.VARModel.from_coefficients([[0.5, 0.3], [0, 0.5]])
x = {data}
verb = {verb}
print("ready", flush=True)
try:
    verb({arguments})
    print("finished", flush=True)
except BaseException as error:
    print(type(error).__name__, str(error)[:50].replace("\\n", " "), flush=True)
"""
PAIR_VERBS = ["granger", "transfer_entropy", "directed_information", "decompose", "lautum_transfer_entropy"]
GRAPH_VERBS = ["network", "compare", "spectral_granger", "fit_var", "iggc"]
LONG, WIDE, TRIALS = "noise(100_000, 2)", "noise(100, 40_000)", "noise(12, 30_000, 2)"

# The data, the verb and its arguments.
OVERSIZE = [
    *((LONG, f"ci.{verb}", "x, 0, 1, lags=20_000") for verb in [*PAIR_VERBS, "delay_scan"]),
    *((LONG, f"ci.{verb}", "x, lags=20_000") for verb in GRAPH_VERBS),
    *((LONG, f"ci.{verb}", "x, lags=ci.Lags(max=20_000)") for verb in GRAPH_VERBS),
    *(
        (LONG, "ci.transfer_entropy", f"x, 0, 1, lags=20_000, estimator='{name}'")
        for name in ("ksg", "kernel", "neural")
    ),
    ("spikes(100_000, 2)", "ci.network", "x, lags=20_000"),
    (LONG, "ci.granger", "x, 0, 1, source_lags=range(1, 40_000)"),
    (LONG, "ci.entropy_rate", "x, 0, lags=20_000"),
    (LONG, "ci.delay_scan", "x, 0, 1, delays=range(1, 10**9)"),
    (TRIALS, "ci.time_course", "x, window=100, lags=20_000"),
    (TRIALS, "ci.contrast", "x, x, lags=20_000"),
    (TRIALS, "ci.massey_information", "x, 0, 1"),
    *((WIDE, f"ci.{verb}", "x") for verb in GRAPH_VERBS),
    (WIDE, "ci.granger", "x, 0, 1, given='rest'"),
    (WIDE, "ci.mutual_information", "x, 0, 1, given='rest'"),
    ("noise(10, 10, 40_000)", "ci.time_course", "x, window=2"),
    ("noise(10, 10, 40_000)", "ci.contrast", "x, x"),
    ("spikes(100, 40_000)", "ci.network", "x"),
    ("noise(1000, 4000)", "ci.network", "x, conditional=False, lags=1"),
    ("noise(20_000, 500)", "ci.network", "x, lags=40"),
    ("noise(20, 2000, 200)", "ci.time_course", "x, window=1, lags=1"),
    ("None", "model.spectra", "10**8"),
    (LONG, "ci.spectral_granger", "x, n_freqs=10**8"),
    ("noise(20_000, 300)", "ci.spectral_granger", "x, n_freqs=2000"),
    (LONG, "ci.transfer_entropy", "x, 0, 1, test=shifts(10**9)"),
    (LONG, "ci.network", "x, test=shifts(10**8), correction='max'"),
    ("noise(20, 100, 2)", "ci.contrast", "x, x, n_resamples=10**9"),
    (LONG, "ci.transfer_entropy", "x, 0, 1, estimator=ci.Kernel(n_centres=50_000)"),
    ("noise(100_000, 100)", "ci.iggc", "x, local=True"),
]
INTERRUPTED = [
    *(
        ("linked(20_000, 6)", "ci.network", f"x, estimator='{name}', lags=2, test=shifts(999)")
        for name in ("knn", "kernel")
    ),
    ("linked(20_000, 6)", "ci.network", "x, estimator='knn'"),
    ("linked(20_000, 32)", "ci.network", "x, estimator='neural'"),
    ("linked(50_000, 200)", "ci.network", "x, lags=20"),
    ("spikes(500_000, 60)", "ci.network", "x"),
    ("spikes(500_000, 30)", "ci.network", "x, estimator='discrete', test=shifts(999)"),
    ("linked(20_000, 64)", "ci.compare", "x"),
    ("linked(1_000_000, 2)", "ci.transfer_entropy", "x, 0, 1, lags=4"),
    ("linked(200_000, 2)", "ci.transfer_entropy", "x, 0, 1, lags=4, estimator='ksg', test=shifts(999)"),
    ("linked(500_000, 3)", "ci.decompose", "x, 0, 1, given=2"),
    ("linked(1_000_000, 8)", "ci.mutual_information", "x, 0, 1, given='rest'"),
    ("linked(1_000_000, 2)", "ci.entropy_rate", "x, 0, lags=10"),
    ("linked(100_000, 2)", "ci.delay_scan", "x, 0, 1"),
    ("linked(100_000, 2)", "ci.granger", "x, 0, 1, test=shifts(10**6)"),
    ("linked(50_000, 128)", "ci.fit_var", "x, lags=40"),
    ("linked(20_000, 64)", "ci.spectral_granger", "x, confidence_level=0.95"),
    ("linked(500, 32, 100)", "ci.spectral_granger", "x, method='multitaper'"),
    ("linked(20_000, 32)", "ci.iggc", "x"),
    ("linked(2000, 10)", "ci.iggc", "x, lags=5, model='clstm'"),
    ("linked(500, 6, 200)", "ci.time_course", "x, window=100, estimator='knn'"),
    ("linked(200, 4, 100)", "ci.contrast", "x[:50], x[50:], estimator='knn'"),
    ("linked(200, 2, 5000)", "ci.massey_information", "x, 0, 1, lags=3"),
]
LONG_JOBS = [
    ("linked(20_000, 64)", "ci.compare", "x"),
    *(
        ("linked(2000, 2)", "ci.transfer_entropy", f"x, 0, 1, estimator='{name}', test=shifts(10**9)")
        for name in ("gaussian", "knn", "kernel")
    ),
    ("linked(200, 8, 100)", "ci.contrast", "x[:50], x[50:], estimator='knn'"),
]


def start(case: tuple[str, str, str], cap: int | None = None) -> subprocess.Popen:
    data, verb, arguments = case
    arguments += "" if verb in ("ci.fit_var", "model.spectra") else ", n_jobs=2"

    def prepare() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
        if cap:
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

    script = SETUP.format(data=data, verb=verb, arguments=arguments)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
    child = subprocess.Popen([sys.executable, "-c", script], preexec_fn=prepare, **pipes)
    assert child.stdout.readline() == b"ready\n", child.communicate()[0].decode()
    return child


def next_line(child: subprocess.Popen, patience: float) -> dict[str, object]:
    """What the child says next, and how soon. It is then ended."""
    began = time.perf_counter()
    spoke = select.select([child.stdout], [], [], patience)[0]
    seconds = time.perf_counter() - began
    line = child.stdout.readline().decode().strip() if spoke else "nothing"
    child.kill()
    child.communicate()
    return {"seconds": seconds, "says": line[:100]}


def refusal(case: tuple[str, str, str]) -> dict[str, object]:
    return next_line(start(case, CAP), 8)


def interruption(case: tuple[str, str, str], after: float) -> dict[str, object]:
    child = start(case)
    time.sleep(after)
    while select.select([child.stdout], [], [], 0)[0]:  # it has said that it will take long, or it is over
        if not child.stdout.readline().startswith(b"causalinfo:"):
            next_line(child, 0)
            return interruption(case, after / 2)
    child.send_signal(signal.SIGINT)
    return next_line(child, 15) | {"sent at (s)": after}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["memory", "interrupt", "long"])
    parser.add_argument("--only", default="", help="only the calls that hold this text")
    parser.add_argument("--after", type=float, default=4, help="the seconds before Ctrl-C")
    options = parser.parse_args()
    cases, measure = {
        "memory": (OVERSIZE, refusal),
        "interrupt": (INTERRUPTED, lambda case: interruption(case, options.after)),
        "long": (LONG_JOBS, lambda case: next_line(start(case), 300)),
    }[options.part]
    named = {f"{case[1]}({case[2]}), x = {case[0]}": case for case in cases}
    print(table({"call": name} | measure(case) for name, case in named.items() if options.only in name))
