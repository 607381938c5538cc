"""Weight matrices, drawn so that their subnetworks and parts show."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...cohorts.exhibits import Exhibit, Heatmap, Plot
from .parts import Parts


def show_parts(
    what: str, weights: np.ndarray, parts: Parts, names: Sequence[str] | None
) -> Iterator[Exhibit]:
    yield reordered(f"{what}, ordered by part", weights, parts.labels, names)
    yield Plot(
        f"{what}: the criterion against K",
        "Number of parts, K",
        "Criterion",
        {"Best split found": (np.arange(1, len(weights) + 1), parts.by_k)},
        marked_x=parts.n_parts,
    )


def reordered(
    title: str, weights: np.ndarray, groups: np.ndarray, names: Sequence[str] | None
) -> Heatmap:
    order = np.argsort(groups, kind="stable")
    labels = [names[node] if names else str(node) for node in order]
    boundaries = (np.flatnonzero(np.diff(groups[order])) + 1).tolist()
    return Heatmap(title, weights[np.ix_(order, order)], "-log p", labels, boundaries)
