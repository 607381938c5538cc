"""Communities, distances and the kernel test against the library route."""

import tracemalloc
from collections.abc import Iterator, Sequence

import numpy as np

from mesobench.methods import detect_communities, kernel_test
from mesobench.methods.communities.kernel import Kernel
from mesobench.simulators.beta_block import BetaBlock
from tests.methods.communities.oracles import (
    abide_network,
    igraph_communities,
    plain_davies,
    sklearn_distances,
    stack,
)

from .measuring import Figure, duration, real_data, seconds, speedup

ALGORITHMS = "louvain", "spinglass"
METRICS = "intrinsic", "nmi", "ari", "purity"


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(2024)
    yield speedup(
        "A replicate of Jensen et al.'s Table 1, against igraph, scikit-learn and the plain grid",
        seconds(lambda: _replicate(rng), repeats=21),
        seconds(lambda: _library_replicate(rng), repeats=1, warm_up=False),
        500,
    )
    yield from _davies(rng)

    faint = BetaBlock(n_per_group=10, within=(3, 8), case_within=(2.5, 8))
    for name, simulator in [
        ("the paper's networks of 50 nodes", BetaBlock(n_per_group=15)),
        ("networks of 50 nodes with faint communities", faint),
        ("simulated networks of 200 nodes", BetaBlock(n_per_group=2, n_nodes=200)),
    ]:
        yield from _spinglass(name, list(simulator(rng).cohort.networks), rng)
    files = sorted((real_data() / "abide/cc200").iterdir())[4::8]
    yield from _spinglass("ABIDE networks, Craddock 200", list(map(abide_network, files)), rng)


def _replicate(rng: np.random.Generator) -> None:
    cohort = BetaBlock()(rng).cohort
    for algorithm in ALGORITHMS:
        methods = [Kernel(algorithm=algorithm, metric=name, inference="davies") for name in METRICS]
        stage = methods[0].stage
        staged = stack([stage(subject, rng) for subject in cohort.subjects()])
        for method in methods:
            method(cohort, rng, staged)


def _library_replicate(rng: np.random.Generator) -> None:
    cohort = BetaBlock()(rng).cohort
    for algorithm in ALGORITHMS:
        found = [
            igraph_communities(network, algorithm, seed)
            for seed, network in enumerate(cohort.networks)
        ]
        plain_davies(cohort.outcome, _gaps(np.array([each.modularity for each in found])))
        partitions = np.array([each.membership for each in found])
        for metric in METRICS[1:]:
            plain_davies(cohort.outcome, sklearn_distances(partitions, metric))


def _davies(rng: np.random.Generator) -> Iterator[Figure]:
    outcome, distances = np.arange(100) % 2, _gaps(rng.normal(size=100))
    yield speedup(
        "Davies test, 100 subjects, against the plain grid",
        seconds(lambda: kernel_test(outcome, distances, inference="davies"), repeats=51),
        seconds(lambda: plain_davies(outcome, distances), repeats=3),
        300,
    )
    # Equally distant subjects leave the most bandwidths outside the series.
    outcome, distances = np.arange(2_000) % 2, 1 - np.eye(2_000)
    tracemalloc.start()
    time = seconds(lambda: kernel_test(outcome, distances, inference="davies"), 1, warm_up=False)
    peak = tracemalloc.get_traced_memory()[1] / 1e9
    tracemalloc.stop()
    measured = f"{peak:.2f} GB, in {duration(time)}"
    yield Figure("Davies test, 2,000 subjects: peak of its arrays", measured, "< 2 GB", peak < 2)


def _spinglass(
    name: str, networks: Sequence[np.ndarray], rng: np.random.Generator
) -> Iterator[Figure]:
    ours: list[float] = []
    peer: list[float] = []

    def anneal() -> None:
        for network in networks:
            ours.append(detect_communities(network, algorithm="spinglass", rng=rng).modularity)

    def anneal_with_igraph() -> None:
        for seed, network in enumerate(networks):
            peer.append(igraph_communities(network, "spinglass", seed).modularity)

    what = f"Spinglass on {name} ({len(networks)})"
    times = seconds(anneal), seconds(anneal_with_igraph, repeats=1, warm_up=False)
    yield speedup(f"{what}, against igraph", *(time / len(networks) for time in times), 200)
    change = float(np.mean(ours) / np.mean(peer) - 1)
    measured = f"{change:+.3%} ({np.mean(ours):.5f} against {np.mean(peer):.5f})"
    yield Figure(f"{what}: mean modularity", measured, "at least -0.1%", change >= -0.001)


def _gaps(values: np.ndarray) -> np.ndarray:
    return np.abs(np.subtract.outer(values, values))
