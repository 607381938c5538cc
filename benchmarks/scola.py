"""SCOLA beside its authors' package, on ABIDE subjects. The package takes about three minutes."""

import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import Figure, real_data, speedup
from mesobench.cohorts import to_edges
from mesobench.methods import scola_network
from tests.methods.scola.oracles import abide_correlation, plain_ebic

N_SUBJECTS = 20
NULL_NAMES = {"white-noise": "white_noise", "hqs": "hqs", "config": "configuration"}


def run() -> Iterator[Figure]:
    from scola import corr2net

    def ours(correlation: np.ndarray, n_samples: int) -> tuple:
        fit = scola_network(correlation, n_samples)
        return fit.weights, fit.null_correlation, fit.null_model

    def package(correlation: np.ndarray, n_samples: int) -> tuple:
        weights, null, name, *_ = corr2net.transform(correlation, n_samples, disp=False)
        return weights, null, NULL_NAMES[name]

    paths = sorted((real_data() / "abide/aal").glob("*.1D"))
    tuned_on = paths[::21]
    held_out = [path for path in paths if path not in tuned_on]
    drawn = np.random.default_rng(0).choice(len(held_out), N_SUBJECTS, replace=False)
    subjects = [abide_correlation(held_out[index]) for index in drawn]
    ours(*abide_correlation(tuned_on[0]))

    times, ebics, edges, nulls = [], [], [], []
    for solver in (ours, package):
        start = time.process_time()
        fits = [solver(*subject) for subject in subjects]
        times.append((time.process_time() - start) / N_SUBJECTS)
        ebics.append([plain_ebic(*data, *fit) for data, fit in zip(subjects, fits, strict=True)])
        edges.append([to_edges(weights) for weights, _, _ in fits])
        counts = Counter(sorted(name for _, _, name in fits))
        nulls.append(", ".join(f"{count} {name}" for name, count in counts.items()))

    yield speedup(f"SCOLA per subject, {N_SUBJECTS} subjects, against scola", *times, target=5)
    our_total, their_total = np.sum(ebics, axis=1)
    yield Figure(
        "SCOLA total EBIC, both by one formula on the unshrunk correlations",
        f"{our_total:,.0f} against {their_total:,.0f} ({our_total / their_total - 1:+.1%}); "
        f"lower in {np.less(*ebics).sum()} of {N_SUBJECTS} subjects",
        "no higher",
        bool(our_total <= their_total),
    )
    for kind, select in (("all", np.not_equal), ("positive", np.greater)):
        found, theirs = ([select(weights, 0) for weights in side] for side in edges)
        pairs = list(zip(found, theirs, strict=True))
        jaccard = [(a & b).sum() / (a | b).sum() for a, b in pairs]
        covered = [(a & b).sum() / b.sum() for a, b in pairs]
        yield Figure(
            f"SCOLA overlap with scola, {kind} edges: median (range)",
            f"Jaccard {_spread(jaccard)}; share of the package's edges found {_spread(covered)}",
        )
        yield Figure(
            f"SCOLA density, {kind} edges: median (range)",
            " against ".join(_spread([kept.mean() for kept in side]) for side in (found, theirs)),
        )
    yield Figure("SCOLA null models chosen", " against ".join(nulls))


def _spread(values: list[float]) -> str:
    return f"{np.median(values):.3f} ({min(values):.3f}–{max(values):.3f})"
