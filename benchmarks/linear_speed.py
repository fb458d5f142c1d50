"""The Gaussian network and a single Granger test, timed beside statsmodels on one thread."""

import argparse
import time
from functools import partial
from itertools import combinations, permutations, product

from statsmodels.tsa.api import VAR
from statsmodels.tsa.stattools import grangercausalitytests

import causalinfo as ci

from .harness import machine, seconds, side_by_side, table

NETWORKS = [(10, 5, 5_000, 90), (32, 10, 30_000, 1)]  # channels, order, rows, links that statsmodels runs
PAIRS = [(2, 500), (2, 5_000), (10, 100_000)]  # order, rows


def network_rows(channels, order, rows, n_links, clock):
    """statsmodels is timed on its fit and some links; the time of those links is scaled up to all."""
    data = ci.simulate.random_var(channels, order, radius=0.9, rng=0).sample(rows, rng=1)
    fitted = VAR(data).fit(order)

    def for_all(test, pairs):
        some = pairs[:n_links]
        test(*some[0])
        return seconds(lambda: [test(*pair) for pair in some], clock=clock) * len(pairs) / len(some)

    directed = seconds(lambda: VAR(data).fit(order), clock=clock)
    directed += for_all(fitted.test_causality, list(permutations(range(channels), 2)))
    # Its instantaneous test sets one channel against all others: one call stands for one of our pairs.
    both = directed + for_all(
        lambda a, _: fitted.test_inst_causality(a), list(combinations(range(channels), 2))
    )
    for test, (coupling, theirs) in product(("f", "auto"), [(True, both), (False, directed)]):
        call = partial(ci.network, data, lags=order, test=test, coupling=coupling, n_jobs=1)
        call()
        ours = seconds(call, clock=clock)
        job = f"network, {channels} channels, order {order}, {rows:,} rows, {test=}, {coupling=}"
        yield {"Job": job, "ours (s)": ours, "statsmodels (s)": theirs, "ratio": theirs / ours}


def pair_rows(order, rows, clock):
    data = ci.simulate.PAIR.sample(rows, rng=0)
    peer = {"statsmodels": lambda: grangercausalitytests(data[:, ::-1], [order])}
    for verb in (ci.granger, partial(ci.transfer_entropy, estimator="gaussian")):
        name = "granger" if verb is ci.granger else "transfer_entropy"
        ours = partial(verb, data, 0, 1, lags=order, test="f", n_jobs=1)
        yield {"Job": f"{name}, order {order}, {rows:,} rows, test='f'"} | side_by_side(
            ours, peer, clock=clock
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    rows = [row for job in NETWORKS for row in network_rows(*job, clock)]
    rows += [row for job in PAIRS for row in pair_rows(*job, clock)]
    print(f"{machine()}\n\n{table(rows)}")


if __name__ == "__main__":
    main()
