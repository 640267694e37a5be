"""The list of datasets that dvc.yaml expands its stages over."""

import json
from collections.abc import Sequence
from pathlib import Path

from annotator.durable import replacing
from annotator.workspace import DATASET_LIST


def write_dataset_list(root: Path, names: Sequence[str]) -> None:
    with replacing(root / DATASET_LIST) as draft:
        # JSON is YAML, and its quotes keep a name such as 007 or no from being read as something else.
        draft.write_text(f"# Kept up to date by `annotator import`.\ndatasets: {json.dumps(list(names))}\n")
