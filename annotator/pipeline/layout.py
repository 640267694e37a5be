"""Where the stages write, as dvc.yaml has it. With `Path()` for the root, these are the paths that git knows."""

from pathlib import Path
from typing import Literal


def results_folder(root: Path, name: str) -> Path:
    return root / "results" / name


def report_file(root: Path, name: str, suffix: Literal["html", "md", "json"]) -> Path:
    """The report, the data card, or the summary."""
    return results_folder(root, f"{name}.{suffix}")
