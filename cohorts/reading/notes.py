"""What was done to a cohort, as sentences for a methods paragraph."""

import numpy as np

from ..cohort import Cohort, Scale
from .options import DataOptions
from .subjects import Sample

_SCALES = {"weight": "weights", "correlation": "correlations", "fisher_z": "Fisher z values"}


def origin(options: DataOptions, stored: Scale, frames: np.ndarray, transposed: bool) -> str:
    if not options.timeseries:
        return f"The matrices were read as {_SCALES[stored]}, and their diagonals ignored."
    measure = "Pearson correlations"
    if options.connectivity == "partial":
        measure = "partial correlations, with Ledoit-Wolf shrinkage of the correlation matrix,"
    span = " to ".join(dict.fromkeys([str(frames.min()), str(frames.max())]))
    axis = "columns" if transposed else "rows"
    return f"Networks were {measure} over {span} time points (the files' {axis}) per subject."


def treatment(
    cohort: Cohort, sample: Sample, stored: Scale, n_read: int, n_nodes: int, options: DataOptions
) -> list[str]:
    n_subjects, n_kept, _ = cohort.networks.shape
    notes = ["Correlations were Fisher z-transformed."] if cohort.scale != stored else []
    if n_negative := sum(np.count_nonzero(network < 0) for network in cohort.networks):
        share = n_negative / (n_subjects * n_kept * (n_kept - 1))
        notes.append(
            f"Negative weights ({share:.1%} of all) were kept, unless a method says otherwise."
        )
    else:
        notes.append("No weight was negative.")
    if n_subjects < n_read:
        notes.append(
            f"Networks with over {options.max_missing_regions * 100:g}% empty regions or too few "
            f"time points were dropped ({n_read - n_subjects} of {n_read})."
        )
    if n_kept < n_nodes:
        notes.append(f"Regions that were empty in any subject ({n_nodes - n_kept}) were dropped.")
    who = f"{n_subjects} subject{'s' * (n_subjects > 1)}"
    if sample.frame["id"].nunique() < n_subjects:
        who = f"{n_subjects} scans of {sample.frame['id'].nunique()} subjects"
    notes.append(f"The analysis had {who} and {n_kept} regions.")
    if sample.question:
        notes.append(sample.question)
    if sample.blocks is not None:
        block = "subject" if sample.paired else f"level of {sample.blocks}"
        notes.append(f"Each {block} had its own mean, and permutations stayed within it.")
    return notes
