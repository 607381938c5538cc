"""What the benchmarks share. Each module has `run()`, which yields `Figure`s."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

SIZES = ((30, 90), (300, 90), (30, 284))
"""Subjects per group and nodes: the papers' size, ten times the subjects, ten times the edges."""
_SLACK = 1.5
"""Larger arrays leave the processor's caches."""


class Figure(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None


def seconds(call: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """The median CPU time of a call."""
    if warm_up:
        call()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return statistics.median(times)


def duration(time: float) -> str:
    return f"{time * 1000:.3g} ms" if time < 1 else f"{time:.3g} s"


def speedup(what: str, ours: float, peer: float, target: float | None = None) -> Figure:
    measured = f"{peer / ours:,.1f}× ({duration(ours)} against {duration(peer)})"
    if target is None:
        return Figure(what, measured)
    return Figure(what, measured, f"{target:,}×", peer / ours >= target)


def growth(what: str, times: Sequence[float], job: tuple[int, int] = (10, 10)) -> Figure:
    """The times at the three `SIZES`, against how much more work the larger two are."""
    base, *larger = times
    ratios, limits = [time / base for time in larger], [_SLACK * more for more in job]
    return Figure(
        what,
        "{}; {:.1f}× for the subjects, {:.1f}× for the edges".format(duration(base), *ratios),
        "at most {:g}× and {:g}×".format(*limits),
        all(ratio <= limit for ratio, limit in zip(ratios, limits, strict=True)),
    )


def real_data() -> Path:
    if "MESOBENCH_DATA" not in os.environ:
        raise SystemExit("set MESOBENCH_DATA to the folder of public data sets")
    return Path(os.environ["MESOBENCH_DATA"])
