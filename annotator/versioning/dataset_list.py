"""The list of datasets that dvc.yaml expands its stages over."""

import json
from collections.abc import Iterable
from pathlib import Path

import yaml

from annotator.durable import write_whole
from annotator.errors import UserError
from annotator.versioning.dvc_lock import committed_snapshot
from annotator.workspace import DATASET_LIST, snapshot_folder

PLACEHOLDER = "demo"  # A checkout lists it until something is imported.


def write_dataset_list(root: Path, names: Iterable[str]) -> None:
    # JSON is YAML, and its quotes keep a name such as 007 or no from being read as something else.
    write_whole(
        root / DATASET_LIST, f"# Kept up to date by `annotator import`.\ndatasets: {json.dumps(sorted(names))}\n"
    )


def read_dataset_list(root: Path) -> set[str]:
    try:
        return set(map(str, yaml.safe_load((root / DATASET_LIST).read_bytes())["datasets"]))
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise UserError(f'{root / DATASET_LIST} must look like: datasets: ["one", "two"]') from error


def list_datasets(root: Path, names: Iterable[str]) -> None:
    """Add to the list. Names that are listed already stay: in a clone, they exist only as snapshots."""
    listed = read_dataset_list(root)
    if PLACEHOLDER in listed and not (
        snapshot_folder(root, PLACEHOLDER).exists() or committed_snapshot(root, PLACEHOLDER)
    ):
        listed.remove(PLACEHOLDER)
    write_dataset_list(root, listed | set(names))
