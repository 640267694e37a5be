"""Reads and checks everything that an import brings, before the dataset is touched."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np

from annotator.errors import UserError, at
from annotator.formats import Format
from annotator.formats.entry import SIDE, Entry
from annotator.frames.images import page_sizes, read_grey
from annotator.frames.paths import clean_path
from annotator.frames.store import Intake, digest_of
from annotator.importing.bundles import Bundle, read_entries, unlisted_images
from annotator.label import Source
from annotator.labelling.limits import check_pupil
from annotator.progress import Progress
from ml.masks import trace
from ml.pupil import Array, Eye, Kind

_MOST_CLASSES = 8


@dataclass(slots=True)
class ImageFile:
    digest: str
    sizes: list[tuple[int, int]]  # of its pages


@dataclass(slots=True)
class IncomingFrame:
    file: ImageFile
    subject: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    entries: dict[Eye, Entry] = field(default_factory=dict)


@dataclass(frozen=True)
class Options:
    kind: Kind | None = None
    format_name: str = "table"
    frames_only: bool = False
    prefix: str = ""


class Gathering:
    def __init__(self, known: Mapping[str, ImageFile], intake: Intake, options: Options, progress: Progress) -> None:
        self.frames: dict[tuple[str, int], IncomingFrame] = {}
        self.skipped_files: list[str] = []
        self._known, self._files = known, dict(known)
        self._intake, self._options, self._progress = intake, options, progress

    def gather(self, bundles: Sequence[Bundle], label_format: Format, kind: Kind | None) -> Kind:
        """Returns the dataset's kind: the one given, or `face` if some image has rows for both eyes."""
        self._progress("Reading labels", 0)
        tables = [read_entries(bundle, label_format.read, self._options.frames_only) for bundle in bundles]
        kind = kind or (Kind.FACE if any(map(_has_both_eyes, tables)) else Kind.EYE)
        unlisted = [unlisted_images(bundle, entries) for bundle, entries in zip(bundles, tables, strict=True)]
        total, done = sum(map(len, tables)) + sum(map(len, unlisted)), 0
        for bundle, entries, others, folder in zip(bundles, tables, unlisted, _folders(bundles), strict=True):
            prefix, read = self._prefix(bundle, folder), set[str]()
            for entry in (*entries, *map(Entry, others)):
                self._progress("Reading images", (done := done + 1) / total)
                path = prefix + entry.image
                if entry.row:
                    with at(f"{bundle.place(bundle.label_file or '')}: row {entry.row}"):
                        with at(entry.image):
                            self._add_file(bundle, entry.image, path, read)
                        self._add_entry(bundle, path, entry, kind)
                else:
                    with at(bundle.place(entry.image)):
                        self._add_file(bundle, entry.image, path, read)
            used = {bundle.label_file, *bundle.images, *read}
            self.skipped_files += [name for name in bundle.names if name not in used]
        _check_exportable(self._files, label_format.file_name)
        return kind

    def _prefix(self, bundle: Bundle, usual: str) -> str:
        """A folder's frames may be known with or without its name in front, by how it came in before."""
        for folder in (usual, "", bundle.folder_name):
            prefix = self._in_front(folder)
            name = next((name for name in bundle.images if prefix + name in self._known), None)
            with at(bundle.place(name or "")):
                if name and digest_of(bundle.read(name)) == self._known[prefix + name].digest:
                    return prefix
        return self._in_front(usual)

    def _in_front(self, folder: str) -> str:
        return "".join(f"{part}/" for part in (clean_path(self._options.prefix), folder) if part)

    def _add_file(self, bundle: Bundle, name: str, path: str, read: set[str]) -> None:
        if name in read:
            return
        read.add(name)
        file = self._files.get(path)
        labels_alone = bundle.names == [bundle.label_file]
        if not (file and labels_alone and bundle.size(name) is None):
            if bundle.size(name) is None:
                raise UserError("the image is missing")
            content = bundle.read(name)
            digest = digest_of(content)
            if file and file.digest != digest:
                page_sizes(content)  # Damage is the likelier cause, and the better message.
                raise UserError(
                    f"the dataset already has another image at the path {path!r}, and never replaces one. "
                    "To keep both, import again with a prefix (--prefix FOLDER)"
                )
            file = self._files[path] = file or ImageFile(digest, page_sizes(content))
            self._intake.hold(digest, content)
        for index in range(len(file.sizes)):
            self.frames.setdefault((path, index), IncomingFrame(file))

    def _add_entry(self, bundle: Bundle, path: str, entry: Entry, kind: Kind) -> None:
        if not (frame := self.frames.get((path, entry.index))):
            pages = len(self._files[path].sizes)
            raise UserError(f"frame is {entry.index}, but {entry.image} has only frames 0 to {pages - 1}")
        width, height = frame.file.sizes[entry.index]
        if entry.mask and not self._options.frames_only:
            with at(entry.mask):
                contour = trace(_pupil_pixels(read_grey(bundle.read(entry.mask)), width, height))
            entry = replace(entry, label=replace(entry.label, pupil=replace(entry.label.pupil, contour=contour)))
        check_pupil(entry.label.pupil, width, height)

        if kind == Kind.FACE and entry.eye == Eye.ONLY and not entry.label.pupil.is_empty:
            raise UserError("a face has two eyes: say left or right in the eye column")
        eye = entry.eye if kind == Kind.FACE else Eye.ONLY
        if (earlier := frame.entries.setdefault(eye, entry)) != entry:
            advice = (
                "Keep one" if earlier.eye == entry.eye else "Faces need a dataset of their own, made with --kind face"
            )
            raise UserError(f"row {earlier.row} already describes this eye of {entry.image}, differently. {advice}")
        if entry.subject and frame.subject not in (None, entry.subject):
            raise UserError(f"the subject is {entry.subject!r}, but {frame.subject!r} for this face's other eye")
        frame.subject = entry.subject or frame.subject
        frame.attributes = _attributes(frame.entries, kind)


def _attributes(entries: Mapping[Eye, Entry], kind: Kind) -> dict[str, str]:
    """A frame has one value per attribute, so where a face's two rows differ each gets a name of its own."""
    merged: dict[str, str] = {}
    for eye, entry in entries.items():
        for name, value in entry.attributes.items():
            if name == "fold" and entry.label.source == Source.PREDICTED:  # says something of a run, not of the frame
                continue
            agreed = all(other.attributes.get(name, value) == value for other in entries.values())
            merged[name if agreed else f"{name}_{eye}"] = value
        if kind == Kind.EYE and entry.eye != Eye.ONLY:
            merged[SIDE] = entry.eye.value
    return merged


def _pupil_pixels(mask: Array, width: int, height: int) -> Array:
    if mask.shape != (height, width):
        raise UserError(f"the mask has {mask.shape[1]} x {mask.shape[0]} pixels, and its image {width} x {height}")
    brightest = mask.max()
    # A few levels are classes; many are a soft edge.
    two_tone = np.count_nonzero(mask) == np.count_nonzero(mask == brightest)
    if not two_tone and 1 < np.count_nonzero(np.unique(mask)) <= _MOST_CLASSES:
        raise UserError("the mask has several classes. Make the pupil white and the rest black")
    return np.asarray(mask > brightest / 2)


def _check_exportable(paths: Collection[str], label_file: str) -> None:
    for folder in {path.rpartition("/")[0] for path in paths}:
        for name in map(str, (PurePosixPath(folder), *PurePosixPath(folder).parents)):
            if name in paths or name == label_file:
                raise UserError(
                    f"{name!r} would be both a file and a folder in an export. Rename it, or change the prefix."
                )


def _has_both_eyes(entries: Sequence[Entry]) -> bool:
    left = {(entry.image, entry.index) for entry in entries if entry.eye == Eye.LEFT}
    return any((entry.image, entry.index) in left for entry in entries if entry.eye == Eye.RIGHT)


def _folders(bundles: Sequence[Bundle]) -> list[str]:
    """Where bundles use the same names, each keeps its own folder's or zip's name in front of them."""
    counts = Counter((bundle.kept_folder, name) for bundle in bundles for name in bundle.images)
    if max(counts.values(), default=1) == 1:
        return [bundle.kept_folder for bundle in bundles]
    paths = [Path(os.path.normpath(bundle.path.absolute())) for bundle in bundles]
    homes = [p if p.is_dir() else p.with_suffix("") if p.suffix.lower() == ".zip" else p.parent for p in paths]
    shared = os.path.commonpath(homes)
    return [clean_path(str(home.relative_to(shared))) for home in homes]
