"""Max-T, FDR, threshold-free NBS, constrained NBS and MDMR against their peers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mesobench.cohorts import to_edges
from mesobench.methods import cnbs_test, fdr_test, max_t_test, mdmr_test, tfnbs_test
from mesobench.simulators.edge_gaussian import EdgeGaussian

from .measuring import Figure, duration, seconds, speedup

SETTING = "90 nodes, 30 + 30 subjects"


def run() -> Iterator[Figure]:
    import tfnbs
    from nilearn.mass_univariate import permuted_ols
    from scipy import stats

    cohort = EdgeGaussian(snr=1)(np.random.default_rng(90)).cohort
    networks, groups, lobes = cohort.networks, cohort.outcome, np.arange(90) % 7
    first, second = np.split(networks, 2)

    def ours(test: Callable[..., object], **options: object) -> float:
        return seconds(partial(test, networks, groups, rng=0, **options), repeats=9)

    def package(method: str, **options: object) -> float:
        shared = {"test_type": "two-sample", "use_mp": False, "random_state": 0}
        call = partial(tfnbs.compute_p_val, first, second, method=method, **shared, **options)
        call(n_permutations=2)
        return seconds(partial(call, n_permutations=999), 1, warm_up=False)

    def against(what: str, time: float, peers: dict[str, float], target: int = 2) -> Figure:
        fastest = min(peers, key=peers.__getitem__)
        return speedup(f"{what} against {fastest}, {SETTING}", time, peers[fastest], target)

    def nilearn() -> object:
        return permuted_ols(groups[:, None] * 1.0, to_edges(networks), n_perm=999, random_state=0)

    def scipy() -> object:
        return stats.false_discovery_control(
            stats.ttest_ind(to_edges(first), to_edges(second)).pvalue
        )

    peers = {"nilearn": seconds(nilearn, 3), "tfnbs": package("tstat")}
    yield against("Max-T, 999 permutations,", ours(max_t_test), peers)
    yield against("FDR, 999 permutations,", ours(fdr_test), {"tfnbs": package("bh_fdr_perm")})
    peers = {"scipy": seconds(scipy, 9), "tfnbs": package("bh_fdr")}
    yield against("Parametric FDR", ours(fdr_test, inference="parametric"), peers)

    # The package scores both directions in one run, so it is set against two one-sided runs.
    for n_steps in (10, 100):
        time = sum(
            ours(tfnbs_test, start=1.65, n_steps=n_steps, alternative=alternative)
            for alternative in ("greater", "less")
        )
        what = f"Threshold-free NBS, both directions, {n_steps} steps, 999 permutations,"
        yield against(what, time, {"tfnbs": package("tfnbs", n=n_steps)}, 10)
    time = ours(tfnbs_test)
    what = f"Threshold-free NBS with its defaults, {SETTING}"
    yield Figure(what, duration(time), "100 ms", time <= 0.1)

    peers = {"tfnbs": package("cnbs", net_labels=lobes)}
    yield against("Constrained NBS, 999 permutations,", ours(cnbs_test, node_groups=lobes), peers)
    time = ours(mdmr_test)
    for peer, test in (
        ("scikit-bio's PERMANOVA", _skbio),
        ("a two-group PERMANOVA written with scipy", _permanova),
    ):
        peers = {peer: seconds(partial(test, networks, groups), 9)}
        yield against("MDMR, 999 permutations,", time, peers)


def _skbio(networks: np.ndarray, groups: np.ndarray) -> float:
    from scipy.spatial.distance import pdist
    from skbio.stats.distance import DistanceMatrix, permanova

    distances = DistanceMatrix(pdist(to_edges(networks)))
    return permanova(distances, groups, permutations=999, seed=0)["p-value"]


def _permanova(networks: np.ndarray, groups: np.ndarray) -> float:
    """The two-group test as one would write it with scipy's vectorised permutations."""
    from scipy.spatial.distance import pdist, squareform
    from scipy.stats import permutation_test

    squared = squareform(pdist(to_edges(networks), "sqeuclidean"))

    def within(labels: np.ndarray, axis: int) -> np.ndarray:
        return sum(np.sum(x @ squared * x, axis) / x.sum(axis) for x in (labels, 1 - labels))

    options = {"permutation_type": "pairings", "n_resamples": 999, "alternative": "less"}
    return permutation_test((groups * 1.0,), within, vectorized=True, rng=0, **options).pvalue
