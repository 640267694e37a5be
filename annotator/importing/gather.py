"""Reads and checks everything that an import brings, before the dataset is touched."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np

from annotator.errors import UserError, at
from annotator.formats import Format
from annotator.formats.entry import SIDE, Entry
from annotator.frames.images import page_sizes, read_grey
from annotator.frames.paths import clean_path
from annotator.frames.store import Intake, digest_of
from annotator.importing.sources import Source, read_entries, unlisted_images
from annotator.labelling.limits import check_pupil
from annotator.progress import Progress
from ml.masks import trace
from ml.pupil import Array, Eye, Kind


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
        self.skipped_files = 0
        self._files, self._intake, self._options, self._progress = dict(known), intake, options, progress

    def gather(self, sources: Sequence[Source], label_format: Format, kind: Kind | None) -> Kind:
        """Returns the dataset's kind: the one given, or `face` if some image has rows for both eyes."""
        self._progress("Reading labels", 0)
        tables = [read_entries(source, label_format.read, self._options.frames_only) for source in sources]
        kind = kind or (Kind.FACE if any(map(_has_both_eyes, tables)) else Kind.EYE)
        unlisted = [unlisted_images(source, entries) for source, entries in zip(sources, tables, strict=True)]
        total, done = sum(map(len, tables)) + sum(map(len, unlisted)), 0
        for source, entries, others, folder in zip(sources, tables, unlisted, _folders(sources), strict=True):
            prefix, read = PurePosixPath(clean_path(self._options.prefix), folder), set[str]()
            for entry in (*entries, *map(Entry, others)):
                self._progress("Reading images", (done := done + 1) / total)
                path = str(prefix / entry.image)
                if entry.row:
                    with at(f"{source.place(source.label_file or '')}: row {entry.row}"):
                        with at(entry.image):
                            self._add_file(source, entry.image, path, read)
                        self._add_entry(source, path, entry, kind)
                else:
                    with at(source.place(entry.image)):
                        self._add_file(source, entry.image, path, read)
            used = {source.label_file, *source.images, *read}
            self.skipped_files += sum(name not in used for name in source.names)
        return kind

    def _add_file(self, source: Source, name: str, path: str, read: set[str]) -> None:
        if name in read:
            return
        read.add(name)
        file = self._files.get(path)
        labels_alone = source.names == [source.label_file]
        if not (file and labels_alone and source.size(name) is None):
            if source.size(name) is None:
                raise UserError("the image is missing")
            content = source.read(name)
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

    def _add_entry(self, source: Source, path: str, entry: Entry, kind: Kind) -> None:
        if not (frame := self.frames.get((path, entry.index))):
            pages = len(self._files[path].sizes)
            raise UserError(f"frame is {entry.index}, but {entry.image} has only frames 0 to {pages - 1}")
        width, height = frame.file.sizes[entry.index]
        if entry.mask and not self._options.frames_only:
            with at(entry.mask):
                contour = trace(_pupil_pixels(read_grey(source.read(entry.mask)), width, height))
            entry = replace(entry, label=replace(entry.label, pupil=replace(entry.label.pupil, contour=contour)))
        check_pupil(entry.label.pupil, width, height)

        if kind == Kind.FACE and entry.eye == Eye.ONLY and not entry.label.pupil.is_empty:
            raise UserError("a face has two eyes: say left or right in the eye column")
        eye = entry.eye if kind == Kind.FACE else Eye.ONLY
        if (earlier := frame.entries.setdefault(eye, entry)) != entry:
            advice = "Keep one" if earlier.eye == entry.eye else "If these are faces, import them with --kind face"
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
            agreed = all(other.attributes.get(name, value) == value for other in entries.values())
            merged[name if agreed else f"{name}_{eye}"] = value
        if kind == Kind.EYE and entry.eye != Eye.ONLY:
            merged[SIDE] = entry.eye.value
    return merged


def _pupil_pixels(mask: Array, width: int, height: int) -> Array:
    if mask.shape != (height, width):
        raise UserError(f"the mask has {mask.shape[1]} x {mask.shape[0]} pixels, and its image {width} x {height}")
    brightest = mask.max()
    if brightest < 128 and np.count_nonzero(np.unique(mask)) > 1:
        raise UserError("the mask has several classes. Make the pupil white and the rest black")
    return np.asarray(mask > brightest / 2)


def _has_both_eyes(entries: Sequence[Entry]) -> bool:
    left = {(entry.image, entry.index) for entry in entries if entry.eye == Eye.LEFT}
    return any((entry.image, entry.index) in left for entry in entries if entry.eye == Eye.RIGHT)


def _folders(sources: Sequence[Source]) -> list[str]:
    """Where sources use the same names, each keeps its own folder's or zip's name in front of them."""
    counts = Counter(name for source in sources for name in source.images)
    if max(counts.values(), default=1) == 1:
        return [""] * len(sources)
    paths = [Path(os.path.normpath(source.path.absolute())) for source in sources]
    homes = [p if p.is_dir() else p.with_suffix("") if p.suffix.lower() == ".zip" else p.parent for p in paths]
    shared = os.path.commonpath(homes)
    return [clean_path(str(home.relative_to(shared))) for home in homes]
