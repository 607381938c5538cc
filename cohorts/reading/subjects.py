"""Who is analysed, in which order, and with which columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..design import build_design
from ..errors import InputError
from .arrays import ID_NAME
from .columns import Columns
from .dataset import Exclusion
from .expressions import Expression
from .guards import some, spelt_as
from .joining import Joined, join
from .matching import SESSION_NAME, id_key, natural_order
from .model import Model, build_model, compute_factor
from .options import DataOptions, listed
from .scans import Scan, find_scans
from .table import Table, read_table


@dataclass(frozen=True)
class Sample:
    frame: pd.DataFrame
    scans: list[list[Scan]]
    model: Model
    blocks: str | None
    paired: bool
    exclusions: list[Exclusion]
    notes: list[str]

    @cached_property
    def question(self) -> str:
        """What is tested and adjusted for, in words; empty for a pilot."""
        return self.model.describe(self.frame) if self.model.tested else ""

    def without(self, reasons: list[str]) -> tuple["Sample", np.ndarray]:
        """Drop the rows that have a reason, and the scans that this leaves without a partner.

        Also returns the positions of the rows that stay.
        """
        ids, why = self.frame["id"], pd.Series(reasons, dtype=object)
        if self.paired:
            partners = (why == "").groupby(ids).transform("sum")
            why[(why == "") & (partners < 2)] = "no second scan to pair with"
        kept = np.flatnonzero(why == "")
        if not len(kept):
            counts = (f"{reason}: {n}" for reason, n in why.value_counts().items())
            raise InputError(f"no subject is left ({some(counts, 3)})")
        frame = self.frame.iloc[kept].reset_index(drop=True)
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
        dropped = [Exclusion("subject", *pair) for pair in zip(ids, why, strict=True) if pair[1]]
        scans = [self.scans[row] for row in kept]
        return replace(self, frame=frame, scans=scans, exclusions=self.exclusions + dropped), kept

    def design(self) -> tuple[Any, pd.DataFrame | None, Any]:
        """The outcome, covariates and blocks, checked."""
        outcome, covariates = self.model.encode(self.frame)
        blocks = None if self.blocks is None else self.frame[self.blocks].astype("category").array
        if outcome is not None:
            try:
                build_design(outcome, covariates, blocks, n_subjects=len(self.frame))
            except InputError as error:
                tested = some(":".join(term) for term in self.model.tested)
                raise InputError(f"cannot test {tested}: {error}") from None
        return outcome, covariates, blocks


def choose_sample(options: DataOptions) -> Sample:
    """Everything that can be settled before the networks are loaded."""
    rule = None if options.filter is None else Expression(options.filter, "data.filter")
    table = _read_participants(options)
    scans = find_scans(options, None if table is None else len(table))
    model = build_model(options, _default_outcome(options, table, scans))
    if "id" in model.columns:
        raise InputError(
            "id is the subject's ID, not a variable; for repeated scans, see data.paired"
        )
    joined = join(scans, table, options, model.columns)
    for name in model.columns if table is None else ():
        if name not in joined.table:
            raise InputError(f"the column {name!r} needs a table: give data.participants")
    if options.paired and joined.id_column is None and table is not None:
        raise InputError("data.paired needs subject IDs: name their column with data.id")
    blocks = "id" if options.paired else options.blocks

    has_scan = np.array([bool(runs) for runs in joined.scans])
    columns = Columns(joined.table, options, joined.added | {blocks or "id"}, has_scan)
    for name in (*listed(options.categorical), *options.labels):
        joined.table.cells(name)
    required = [*model.factors, *listed(blocks), *listed(_samples_column(options))]
    frame = _frame(joined, columns, model, required)
    _put_reference_first(frame, model, columns)

    reasons = pd.Series("", frame.index, object)
    for name in reversed(required):
        reasons[frame[name].isna()] = f"{name} is missing"
    reasons[~has_scan] = "no network or time series file"
    shown = np.ones(len(frame), bool)
    notes = list(joined.notes)
    if rule is not None:
        passes = rule.evaluate(columns.get)
        if not pd.api.types.is_bool_dtype(passes):
            raise InputError(
                f"data.filter {options.filter!r} must be a condition, such as age < 12"
            )
        reasons[~passes.fillna(True).astype(bool)] = f"does not meet {options.filter}"
        reasons[passes.isna()] = f"a value needed for {options.filter} is missing"
        shown = has_scan | passes.fillna(False).to_numpy(bool)
        notes.append(f"Subjects were selected by {options.filter}.")
    notes += columns.notes

    order = np.flatnonzero(shown).tolist()
    if joined.id_column is not None:
        values = frame[model.factors].astype(object).to_numpy()  # these order a subject's scans
        keys = [(natural_order(i), *map(str, v)) for i, v in zip(joined.ids, values, strict=True)]
        order.sort(key=keys.__getitem__)
    frame = frame.iloc[order].reset_index(drop=True)
    by_subject = blocks is not None and joined.table.spelling(blocks) in ("id", joined.id_column)
    paired = by_subject and bool(model.tested)
    sample = Sample(
        frame, [joined.scans[k] for k in order], model, blocks, paired, joined.exclusions, notes
    )
    sample, _ = sample.without(reasons.iloc[order].tolist())
    _refuse_unblocked_repeats(sample)
    sample.design()
    return sample


def _samples_column(options: DataOptions) -> str | None:
    return options.n_samples if isinstance(options.n_samples, str) else None


def _read_participants(options: DataOptions) -> Table | None:
    if options.participants is None:
        return None
    named = {*build_model(options, None).columns, options.id, options.blocks, options.motion}
    folded = {name.casefold() for name in named if name}
    path = Path(options.participants).expanduser()
    return read_table(path, lambda cell: cell.casefold() in folded or ID_NAME.fullmatch(cell))


def _default_outcome(options: DataOptions, table: Table | None, scans: list[Scan]) -> str | None:
    if table is None and scans[0].group is not None:
        return "group"
    if options.paired:
        return next(filter(SESSION_NAME.fullmatch, table.names if table else []), "session")
    return None


def _frame(joined: Joined, columns: Columns, model: Model, required: list[str]) -> pd.DataFrame:
    options = columns.options
    numeric = listed(options.motion) + listed(options.phenotypes) + listed(_samples_column(options))
    # One spelling for a subject whose rows say sub-01 and 1.
    spellings: dict[tuple[str, ...], str] = {}
    ids = [spellings.setdefault(id_key(name), name) for name in joined.ids]
    frame = {"id": pd.Series(ids)}
    for name in dict.fromkeys([*required, *model.columns, *listed(options.describe), *numeric]):
        if name in model.computed:
            frame[name] = compute_factor(model, name, columns.get)
        elif name != "id":
            frame[name] = columns.typed(name)
        if name in numeric and frame[name].dtype != float:
            raise InputError(
                f"{name} is categorical; data.motion, data.phenotypes and data.n_samples "
                "take numeric columns"
            )
    # Two codes are two groups, with names like any others.
    for name in set(model.columns) & {model.outcome}:
        if frame[name].dtype == float and frame[name][columns.relevant].nunique() <= 2:
            frame[name] = columns.get(name, True)
    return pd.DataFrame(frame)


def _put_reference_first(frame: pd.DataFrame, model: Model, columns: Columns) -> None:
    options = columns.options
    if options.reference is None:
        return
    known = []
    for name in (name for term in model.tested for name in term if frame[name].dtype == "category"):
        levels = list(frame[name].cat.categories)
        labels = columns.labels(name)
        reference = spelt_as(str(options.reference), [*levels, *labels])
        reference = reference if reference in levels else labels.get(reference, reference)
        if reference in levels:
            order = sorted(levels, key=lambda level: level != reference)
            frame[name] = frame[name].cat.reorder_categories(order)
            return
        known += levels
    choices = f"its levels are {some(known)}" if known else "list it in data.categorical"
    raise InputError(f"data.reference={options.reference} is no level of the outcome; {choices}")


def _refuse_unblocked_repeats(sample: Sample) -> None:
    """Two scans of one person are not two subjects."""
    frame = sample.frame
    repeated = frame["id"].duplicated(keep=False)
    if sample.blocks is not None:
        repeated &= frame.groupby(sample.blocks, observed=True)["id"].transform("nunique") > 1
    if repeated.any():
        raise InputError(
            f"subject {frame['id'][repeated].iloc[0]} appears more than once; set data.paired=true "
            "to compare scans within subjects, or keep one with data.filter or data.entities"
        )
