"""A run's folder, and the configuration that is saved in it."""

import contextlib
import itertools
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from ...cohorts import InputError
from ..planning.schema import Settings

_WRITTEN_BY_US = "# Written by mesobench, format 1.\n"
_WROTE = "# wrote "
_RESULTS = ("report.html", "*.csv", "*.parquet", "tables/*", "figures/*")


def claim_folder(settings: Settings, name: str) -> Path:
    """Make the run's folder before any work, unless it holds files that we might overwrite."""
    folder = settings.out or _new_folder(settings.store / "runs", name)
    saved = folder / "config.yaml"
    ours = saved.is_file() and saved.read_bytes().startswith(_WRITTEN_BY_US.encode())
    found = _results(folder) | ({saved.name} if saved.exists() else set())
    if found and not ours:
        raise InputError(f"out={folder} holds {min(found)}, not from a run: choose another")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextlib.contextmanager
def writing_results(folder: Path, config: Mapping[str, Any]) -> Iterator[None]:
    """Replace an earlier run's results, which its config.yaml lists, and list the new ones."""
    saved = folder / "config.yaml"
    listed = saved.read_text(encoding="utf-8").splitlines() if saved.exists() else []
    for name in _results(folder):
        if _WROTE + name in listed:
            (folder / name).unlink()
    text = _WRITTEN_BY_US + to_yaml(config)
    saved.write_text(text, encoding="utf-8")
    before = _modified(folder)
    try:
        yield
    finally:
        written = sorted(name for name, _ in _modified(folder) - before)
        saved.write_text(text + "".join(f"{_WROTE}{name}\n" for name in written), encoding="utf-8")


def _modified(folder: Path) -> set[tuple[str, int]]:
    return {(name, (folder / name).stat().st_mtime_ns) for name in _results(folder)}


def _results(folder: Path) -> set[str]:
    paths = (path for pattern in _RESULTS for path in folder.glob(pattern))
    return {path.relative_to(folder).as_posix() for path in paths}


def _new_folder(parent: Path, name: str) -> Path:
    stem = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{name}"
    parent.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        folder = parent / (stem if attempt == 1 else f"{stem}_{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def to_yaml(config: Mapping[str, Any]) -> str:
    plain = json.loads(json.dumps(config, default=str))
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(plain, Dumper=dumper, sort_keys=False, allow_unicode=True)


def show_config(config: Mapping[str, Any]) -> int:
    """Answer --cfg, with the exit status."""
    print(to_yaml(config), end="")
    return 0
