"""A dataset at one moment, as files for DVC to version: the table, and the images in zips.

The same data gives the same bytes, so that later stages are skipped, and new frames change only the last zip.
"""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from annotator.datasets import LabelledFrame, attribute_names, read_frames
from annotator.durable import replacing
from annotator.errors import UserError, at
from annotator.formats import table
from annotator.formats.entry import Entry, label_entries
from annotator.frames.images import read_grey
from annotator.frames.store import digest_of
from annotator.records.tables import Dataset
from annotator.workspace import Workspace
from ml.pupil import Array, Eye, Kind

FORMAT_VERSION = 1
_IMAGES_PER_PACK = 1000
_DESCRIPTION = "dataset.json"


def snapshot_folder(root: Path, name: str) -> Path:
    return root / "snapshots" / name


def take_snapshot(workspace: Workspace, dataset: Dataset) -> str:
    folder, images, labels = snapshot_folder(workspace.root, dataset.name), {}, 0

    def noted(frames: Iterator[LabelledFrame]) -> Iterator[LabelledFrame]:
        nonlocal labels
        for frame in frames:
            images[frame.path] = frame.digest
            labels += len(frame.labels)
            yield frame

    with replacing(folder / table.FILE_NAME) as draft:
        with workspace.database.reading() as session:
            entries = label_entries(noted(read_frames(session, dataset)), dataset.kind)
            table.save(draft, entries, attribute_names(session, dataset))
        _write_packs(workspace, folder / "images", images)
    with replacing(folder / _DESCRIPTION) as draft:
        draft.write_text(json.dumps({"format": FORMAT_VERSION, "name": dataset.name, "kind": dataset.kind}) + "\n")
    for leftover in folder.rglob(".*.partial"):
        leftover.unlink()
    return f"{dataset.name}: {len(images):,} images and {labels:,} labels."


def _write_packs(workspace: Workspace, folder: Path, images: Mapping[str, str]) -> None:
    listed, wanted = list(images.items()), set()
    for start in range(0, len(listed), _IMAGES_PER_PACK):
        members = listed[start : start + _IMAGES_PER_PACK]
        # Named for its contents, so that one which exists need not be written again.
        pack = folder / f"{start // _IMAGES_PER_PACK:04}-{digest_of(json.dumps(members).encode())[:16]}.zip"
        wanted.add(pack)
        if not pack.exists():
            with replacing(pack) as draft, zipfile.ZipFile(draft, "w") as archive:
                for path, digest in members:
                    archive.writestr(zipfile.ZipInfo(path), workspace.frames.read(digest))
    for pack in set(folder.glob("*.zip")) - wanted:
        pack.unlink()


class Snapshot:
    def __init__(self, root: Path, name: str) -> None:
        self._folder, self._open = snapshot_folder(root, name), ExitStack()
        description = json.loads((self._folder / _DESCRIPTION).read_text())
        if description["format"] > FORMAT_VERSION:
            raise UserError(f"{self._folder} was made by a newer pupil-annotator. Upgrade to open it.")
        self.kind = Kind(description["kind"])
        self.frames = read_table(self._folder / table.FILE_NAME)

    def __enter__(self) -> Self:
        """Opens the images."""
        packs = [self._open.enter_context(zipfile.ZipFile(pack)) for pack in self._folder.glob("images/*.zip")]
        self._packs = {name: pack for pack in packs for name in pack.namelist()}
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def read(self, frame: tuple[str, int]) -> Array:
        return read_grey(self._packs[frame[0]].read(frame[0]), frame[1])


def read_table(path: Path) -> dict[tuple[str, int], dict[Eye, Entry]]:
    frames: dict[tuple[str, int], dict[Eye, Entry]] = {}
    with at(path), path.open("rb") as file:
        for entry in table.read(file):
            frames.setdefault((entry.image, entry.index), {})[entry.eye] = entry
    return frames
