"""KSG beside JIDT, tigramite, infomeasure and ennemi at k = 4 on one thread; then threads, scale and ties.

A peer's test is timed on few surrogates and scaled to 200. JIDT runs its own surrogate loop, which reuses its
trees. The others repeat the whole estimate for each surrogate, so one estimate stands for one surrogate.
"""

import argparse
import logging
from functools import partial

import numpy as np

import causalinfo as ci
from benchmarks.harness import installed, jidt, machine, peak_memory, seconds, table
from causalinfo.simulate import PAIR

SURROGATES = 200
SHIFTS = ci.Surrogates("shift", n_resamples=SURROGATES, early_stop=False)
QUICK = [(rows, lags) for rows in (1000, 10_000) for lags in (1, 3, 5)] + [(100_000, 1)]


def ours(data, lags, test=None, estimator="ksg", n_jobs=1):
    return ci.transfer_entropy(
        data, 0, 1, lags=lags, estimator=estimator, test=test, n_jobs=n_jobs, device="cpu"
    )


def python_peers(data, lags, names):
    x, y = data.T
    source, past = (np.array([c[lags - lag : -lag] for lag in range(1, lags + 1)]) for c in (x, y))
    peers = {}
    if "tigramite" in names:
        from tigramite.independence_tests.cmiknn import CMIknn

        array, roles = np.vstack([source, y[lags:], past]), np.repeat([0, 1, 2], [lags, 1, lags])
        measure = CMIknn(knn=4, workers=1, transform="standardize").get_dependence_measure
        peers["tigramite"] = partial(measure, array, roles)
    if "infomeasure" in names:
        from infomeasure import transfer_entropy

        peers["infomeasure"] = partial(
            transfer_entropy, x, y, approach="ksg", k=4, src_hist_len=lags, dest_hist_len=lags
        )
    if "ennemi" in names and lags == 1:  # it takes no block as a source
        from ennemi import estimate_mi

        peers["ennemi"] = partial(estimate_mi, y[1:], source[0], k=4, cond=past.T, max_threads=1)
    logging.disable(logging.INFO)
    return peers


def jidt_seconds(java, data, lags):
    """For one estimate, and for one more surrogate."""
    import jpype

    calculator = java.measures.continuous.kraskov.TransferEntropyCalculatorKraskov()
    calculator.setProperty("NUM_THREADS", "1")

    def estimate():
        calculator.initialise(lags, 1, lags, 1, 1)
        calculator.setObservations(*(jpype.JArray(jpype.JDouble)(channel.copy()) for channel in data.T))
        calculator.computeAverageLocalOfObservations()

    rows, count = len(data) - lags, max(1, 10_000 // len(data))
    shifts = np.array([np.roll(np.arange(rows, dtype=np.int32), rows // 3 + i) for i in range(count)])
    alone = seconds(estimate, budget=0.15)
    return alone, seconds(
        partial(calculator.computeSignificance, jpype.JArray.of(shifts)), budget=0.15
    ) / count


def against_peers(rows, lags, java, names):
    data = PAIR.sample(rows, rng=0)
    estimates = {name: seconds(call, budget=0.1) for name, call in python_peers(data, lags, names).items()}
    tests = {name: (1 + SURROGATES) * time for name, time in estimates.items()}
    if java:
        estimates["JIDT"], surrogate = jidt_seconds(java, data, lags)
        tests["JIDT"] = estimates["JIDT"] + SURROGATES * surrogate
    row = {"Rows": rows, "Dimensions": 2 * lags + 1}
    for job, theirs, call in [
        ("Estimate", estimates, partial(ours, data, lags)),
        ("Shift test", tests, partial(ours, data, lags, SHIFTS)),
        ("Default test", tests, partial(ours, data, lags, "auto", "knn")),
    ]:
        row[f"{job} (s)"] = own = seconds(call, budget=0.15)
        if theirs:
            fastest = min(theirs, key=theirs.get)
            row[f"{job} ratio"] = f"{theirs[fastest] / own:.1f} ({fastest})"
    return row


def on_threads():
    data = PAIR.sample(100_000, rng=0)
    jobs = {
        "Estimate, 100,000 rows, 3 dimensions": partial(ours, data, 1),
        "Estimate, 10,000 rows, 11 dimensions": partial(ours, data[:10_000], 5),
        "Shift test, 10,000 rows, 3 dimensions": partial(ours, data[:10_000], 1, SHIFTS),
        "Shift test, 10,000 rows, 7 dimensions": partial(ours, data[:10_000], 3, SHIFTS),
    }
    for name, job in jobs.items():
        one, two = (seconds(partial(job, n_jobs=n_jobs)) for n_jobs in (1, 2))
        yield {"Job": name, "One thread (s)": one, "Two (s)": two, "Gain": one / two}


def million_rows(estimator):
    ours(PAIR.sample(1_000_000, rng=0), 1, estimator=estimator)


def at_scale():
    smooth = PAIR.sample(1_000_000, rng=0)
    for name, estimator, data in [
        ("ksg", "ksg", smooth),
        ("ksg, rounded to integers", "ksg", np.round(smooth)),
        ("ksg, rounded, noise=0", ci.KSG(noise=0), np.round(smooth)),
        ("knn", "knn", smooth),
    ]:
        small, large = (
            seconds(partial(ours, data[:n], 1, None, estimator), budget=0.3) for n in (100_000, None)
        )
        row = {"Estimator": name, "100,000 rows (s)": small, "1,000,000 (s)": large, "Growth": large / small}
        yield row | ({"Peak (GB)": peak_memory(million_rows, estimator)[0]} if data is smooth else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also 100,000 rows in 7 and 11 dimensions")
    sizes = QUICK + [(100_000, 3), (100_000, 5)] * parser.parse_args().full
    java, names = jidt(), installed("tigramite", "infomeasure", "ennemi")
    ours(PAIR.sample(4000, rng=0), 1, SHIFTS)  # compiles
    print(
        f"{machine()}\n\nRatios are the fastest peer's time over ours; its tests are scaled from few surrogates.\n"
    )
    print(table(against_peers(rows, lags, java, names) for rows, lags in sizes), end="\n\n", flush=True)
    print(table(on_threads()), end="\n\n", flush=True)
    print(table(at_scale()))


if __name__ == "__main__":
    main()
