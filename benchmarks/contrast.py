"""Contrast subgraphs: optima, speed against cvxpy, itemsets, and accuracy under shuffled labels."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.measuring import Figure, duration, real_data, seconds, speedup
from mesobench.methods import (
    contrast_subgraph,
    contrast_test,
    contrast_validation,
    significant_itemsets,
)
from mesobench.simulators.planted_graphs import PlantedGraphs
from tests.methods.contrast import oracles


def run() -> Iterator[Figure]:
    yield from _solvers()
    yield _brute_force()
    yield _itemsets()
    yield from _replicates()
    yield from _shuffled_labels()


def _solvers() -> Iterator[Figure]:
    difference = oracles.children_difference(real_data())
    rng = np.random.default_rng(0)
    oracles.cvxpy_route(difference[:10, :10], 0.03, rng)  # warm-up
    reached, times, gaps = np.zeros(3, int), np.zeros(3), []
    for sign, cases in oracles.BEST_KNOWN.items():
        for alpha, best in cases.items():
            tabu = partial(contrast_subgraph, sign * difference, alpha)
            sdp = partial(tabu, solver="sdp", rng=0)
            start = time.process_time()
            bound, rounded = oracles.cvxpy_route(sign * difference, alpha, rng)
            peer = time.process_time() - start
            times += seconds(tabu), seconds(sdp), peer
            reached += np.array([tabu().objective, sdp().objective, rounded]) >= best - 1e-6
            gaps.append(abs(sdp().upper_bound / bound - 1))
    n = len(gaps)
    what = "Best known objectives reached on the ABIDE children's graphs"
    yield Figure(f"{what}: tabu", f"{reached[0]} of {n}", "all", bool(reached[0] == n))
    yield Figure(f"{what}: SDP route", f"{reached[1]} of {n} (through cvxpy: {reached[2]})")
    yield speedup("Tabu against the SDP route through cvxpy", times[0] / n, times[2] / n, 500)
    yield speedup("Low-rank SDP route against cvxpy", times[1] / n, times[2] / n)
    yield Figure("SDP upper bound: largest departure from cvxpy's", f"{max(gaps):.2%}")


def _brute_force() -> Figure:
    rng = np.random.default_rng(20)
    cases = [(oracles.random_difference(20, rng), rng.uniform(0, 1.5)) for _ in range(500)]
    equal = sum(
        contrast_subgraph(*case).objective >= oracles.brute_force(*case) - 1e-9 for case in cases
    )
    return Figure("Tabu equals brute force at 20 nodes", f"{equal} of 500", "all", equal == 500)


def _itemsets() -> Figure:
    rng = np.random.default_rng(40)
    tables = [oracles.noisy_solutions(116, 40, rng, keep) for keep in (0.7, 0.85, 0.95, 0.99)]
    slowest = max(seconds(partial(significant_itemsets, table), repeats=1) for table in tables)
    what = "Itemsets of 100 solutions of 40 nodes, slowest of four noise levels"
    return Figure(what, duration(slowest), "seconds", slowest < 10)


def _replicates() -> Iterator[Figure]:
    for what, effect, stop_after in (
        ("999 permutations", 0.2, None),
        ("null, stop_after=50", 0, 50),
    ):
        times = []
        for seed in range(100, 115):
            cohort = PlantedGraphs(effect=effect)(np.random.default_rng(seed)).cohort
            test = partial(
                contrast_test, cohort.networks, cohort.outcome, stop_after=stop_after, rng=seed
            )
            times.append(seconds(test, repeats=1, warm_up=not times))
        yield Figure(f"Contrast test, 90 nodes, 30 + 30 subjects: {what}", duration(np.mean(times)))


def _shuffled_labels() -> Iterator[Figure]:
    scores = contrast_validation(*oracles.read_children(real_data()), n_shuffles=50, rng=0)
    nested, in_sample, u_test = np.transpose(scores.shuffled)
    error = nested.std(ddof=1) / np.sqrt(len(nested))
    what = "The authors' graphs of 101 ABIDE children, 50 shuffles of the labels"
    yield Figure(
        f"{what}: nested accuracy",
        f"{nested.mean():.3f} ± {error:.3f} (true labels: {scores.observed.nested_accuracy:.3f})",
        "0.5 within 3 standard errors",
        bool(abs(nested.mean() - 0.5) <= 3 * error),
    )
    yield Figure(
        f"{what}: in-sample accuracy",
        f"{in_sample.mean():.3f} (true labels: {scores.observed.in_sample_accuracy:.3f})",
    )
    yield Figure(f"{what}: the circular U-test rejects", f"{np.mean(u_test <= 0.05):.0%}")
