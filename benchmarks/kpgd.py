"""KPGD: the quality and speed of its searches, and when it calls a subnetwork k-partite."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mesobench.methods import find_parts, gep_test, kpgd_test
from mesobench.simulators.edge_gaussian import EdgeGaussian
from mesobench.simulators.kpartite_weights import KPartiteWeights
from mesobench.simulators.mvn_bipartite import MvnBipartite
from tests.methods.kpgd import oracles
from tests.support import holds_level

from .measuring import Figure, duration, real_data, seconds

Draw = Callable[[], tuple[np.ndarray, np.ndarray]]


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(2020)
    yield from _optimality(rng)
    yield from _speed(rng)
    yield from _large_atlas(rng)
    yield from _cliques(rng)


def _optimality(rng: np.random.Generator) -> Iterator[Figure]:
    for p0 in (0.05, 0.3):
        for label, baseline in (("subtracted", p0 * (1 - np.log(p0))), ("kept", 0)):
            graphs = oracles.screened_graphs(1000, 14, p0, rng)
            share = oracles.share_of_optimal_searches(graphs, baseline, 0.5)
            what = f"Optimal subnetwork in 1,000 graphs of 14 nodes, p0 = {p0}, null mean {label}"
            yield Figure(what, f"{share:.1%}", "97%", bool(share >= 0.97))


def _speed(rng: np.random.Generator) -> Iterator[Figure]:
    weights = KPartiteWeights(n_nodes=1000)(rng).cohort.networks[0]
    serial = seconds(partial(find_parts, weights))
    yield Figure("Parts of 1,000 nodes", duration(serial), "about 0.1 s", serial <= 0.1)
    threaded = []
    for _ in range(5):
        start = time.perf_counter()
        find_parts(weights, threads=4)
        threaded.append(time.perf_counter() - start)
    yield Figure("Parts of 1,000 nodes, 4 threads, by the clock", duration(np.median(threaded)))
    weights = KPartiteWeights()(rng).cohort.networks[0]
    yield Figure("GEP, 20 nodes, 999 shuffles", duration(seconds(partial(gep_test, weights))))
    cohort = MvnBipartite()(rng).cohort
    yield Figure(
        "KPGD and its test of parts, 90 nodes, 30 + 30 subjects, 999 permutations each",
        duration(seconds(partial(kpgd_test, cohort.networks, cohort.outcome))),
    )


def _large_atlas(rng: np.random.Generator) -> Iterator[Figure]:
    for simulator in (MvnBipartite, EdgeGaussian):
        wrong, found = [], 0
        for _ in range(20):
            simulation = simulator(n_nodes=400, snr=0.7)(rng)
            cohort = simulation.cohort
            result = kpgd_test(cohort.networks, cohort.outcome, n_permutations=99, rng=rng)
            wrong.append(len(np.setxor1d(result.subnetworks[0].nodes, simulation.truth.edges)))
            found += result.p_value <= 0.05
        yield Figure(
            f"A planted 10 + 10 at SNR 0.7 among 400 nodes, {simulator.__name__}",
            f"significant in {found} of 20, with {np.mean(wrong):.1f} nodes wrong on average",
            "found",
            bool(found >= 18 and np.mean(wrong) <= 2),
        )


def _cliques(rng: np.random.Generator) -> Iterator[Figure]:
    abide = oracles.abide_networks(real_data())

    def uneven_clique() -> tuple[np.ndarray, np.ndarray]:
        cohort = EdgeGaussian(effect="clique", strength_spread=0.25)(rng).cohort
        return cohort.networks, cohort.outcome

    def parts_p_values(draw: Draw) -> np.ndarray:
        """By subjects and by shuffled edges, for the significant subnetworks of 200 cohorts."""
        firsts = (kpgd_test(*draw(), n_permutations=99, rng=rng).subnetworks[0] for _ in range(200))
        return np.array(
            [(s.gep_p_value, s.test_parts("z_adjusted")) for s in firsts if s.p_value <= 0.05]
        )

    planted = partial(oracles.planted_in, abide, rng=rng)
    for name, draw, clique in (
        ("A clique whose nodes differ in strength by 25%", uneven_clique, True),
        ("A clique in ABIDE connectomes, SNR 1", partial(planted, 20, 1), True),
        ("A clique in ABIDE connectomes, SNR 2.5", partial(planted, 20, 2.5), True),
        ("A bipartite graph in ABIDE connectomes, SNR 1", partial(planted, 2, 1), False),
    ):
        p_values = parts_p_values(draw)
        subjects, edges = np.mean(p_values <= 0.05, axis=0)
        yield Figure(
            f"{name}: called k-partite, of {len(p_values)} significant subnetworks",
            f"{subjects:.1%} (shuffling edges, Z without strengths: {edges:.1%})",
            *(("not shown above 5%", bool(holds_level(p_values[:, 0]))) if clique else ("", None)),
        )
