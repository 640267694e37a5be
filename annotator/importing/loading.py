"""The second step of an import: reads each image or video, and checks its labels against it."""

import pickle
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from annotator.errors import UserError, at
from annotator.formats import shape_check
from annotator.formats.archives import Archive
from annotator.formats.assembly import assemble
from annotator.formats.classes import ClassMeanings
from annotator.formats.reading import ImageAnnotation
from annotator.formats.rows import PATH, Row
from annotator.formats.shapes import traced
from annotator.importing.catalog import REPLACEMENT, Media, Picture, Pictures
from annotator.importing.options import Options
from annotator.label import TIME, Label, Source, check_pupil
from annotator.media.images import PAGED_SUFFIXES, page_count, page_sizes, read_grey
from annotator.media.paths import is_video
from annotator.media.store import StagingArea, digest_of
from annotator.progress import Progress
from annotator.wording import composed
from ml.pupil import Eye, Kind, Pupil, State
from ml.shapes import Array

_MOST_CLASSES = 8


class PathInput(NamedTuple):
    """All that an import has for one path."""

    path: str
    offered: list[Media]
    notes: list[bytes]
    known: Pictures


class IncomingFrame(NamedTuple):
    path: str
    index: int  # type: ignore[assignment]
    picture: Picture
    described: dict[str, str]  # by its path: attributes, and perhaps the subject
    subject: str | None
    entries: dict[Eye, Row]

    def misfit(self, kind: Kind) -> str | None:
        """Why its labels cannot go into a dataset of this kind."""
        if kind == Kind.EYE and len(self.entries) > 1:
            return "it has labels for two eyes. Faces need a dataset of their own, made with --kind face"
        if kind == Kind.FACE and Eye.ONLY in self.entries and not self.entries[Eye.ONLY].label.pupil.is_empty:
            return "a face has two eyes: say left or right, in the eye column or in the class's name"
        return None


@dataclass
class Loaded:
    """What came of some parcels."""

    frames: bytes = b""  # pickled, as they are staged
    skipped: list[str] = field(default_factory=list)
    without_frame: int = 0  # predictions for frames of a video that are not taken
    misfits: dict[Kind, list[str]] = field(default_factory=lambda: {kind: [] for kind in Kind})


class _Said(NamedTuple):
    where: str
    archive: Archive
    file: str
    is_list: bool
    note: ImageAnnotation

    @property
    def is_guess(self) -> bool:
        """A model answers for every frame of a video, which is no reason to take them all."""
        entry = self.note.entry
        return self.note.optional or bool(entry and entry.label.source == Source.PREDICTED)


@dataclass(frozen=True)
class Loader:
    archives: Sequence[Archive]
    options: Options
    meanings: ClassMeanings
    staging: StagingArea
    progress: Progress

    def __call__(self, parcels: Sequence[PathInput]) -> Loaded:
        loaded, frames = Loaded(), list[IncomingFrame]()
        faults = loaded.skipped if self.options.skip_bad else None
        for parcel in parcels:
            with at("", faults):
                frames += list(self._frames(parcel, loaded, faults))
        loaded.frames = pickle.dumps(frames)
        return loaded

    def _frames(self, parcel: PathInput, loaded: Loaded, faults: list[str] | None) -> Iterator[IncomingFrame]:
        said: defaultdict[int | None, list[_Said]] = defaultdict(list)
        for number, name, is_list, note in map(pickle.loads, parcel.notes):
            where = ": ".join(filter(None, (self.archives[number].place(name), note.place)))
            # A row that names a video, but no frame of it, describes them all.
            is_general = (
                note.entry
                and is_video(parcel.path)
                and not (note.entry.has_index or is_list)
                and note.entry.label.pupil.is_empty
            )
            said[None if is_general else note.index or 0].append(
                _Said(where, self.archives[number], name, is_list, note)
            )
        general, described = said.pop(None, []), dict[str, str]()
        needed = {
            index for index, notes in said.items() if not (is_video(parcel.path) and all(n.is_guess for n in notes))
        }
        files = {parcel.path: {} if parcel.offered or said else parcel.known}
        for media in parcel.offered:
            archive = self.archives[media.archive]
            with at(archive.place(media.name)):
                described = self.options.describe(f"{archive.outer_folders}/{media.name}")
                files = self._read(archive, media, parcel.known | files.get(parcel.path, {}), needed)
        for each in (each for notes in said.values() for each in notes if each.note.embedded and not parcel.offered):
            with at(f"{each.where}: imageData"):
                files = {parcel.path: self._image(each.note.embedded or b"", parcel.path, parcel.known)}

        for index in said.keys() - files.get(parcel.path, {}).keys() - parcel.known.keys():
            if index not in needed and parcel.path in files:
                loaded.without_frame += 1
                continue
            with at(said[index][0].where, faults):
                count = len(files.get(parcel.path) or parcel.known)
                has = "lacks that frame" if is_video(parcel.path) else f"has only frames 0 to {count - 1}"
                raise UserError(
                    "labels cannot come with a region"
                    if parcel.path not in files
                    else f"frame is {index}, but {parcel.path} {has}"
                )
        for path, pictures in files.items():
            named = {index: picture for index, picture in parcel.known.items() if index in said}
            for index, picture in sorted((named | pictures).items()):
                frame, notes = IncomingFrame(path, index, picture, described, None, {}), said.get(index) or general
                with at("", faults):
                    frame = self._labelled(frame, notes, general)
                for kind in Kind:
                    if why := frame.misfit(kind):
                        loaded.misfits[kind].append(f"{notes[-1].where}: {path}: {why}")
                yield frame

    def _read(self, archive: Archive, media: Media, known: Pictures, named: set[int | None]) -> dict[str, Pictures]:
        if not is_video(media.name):
            pages = self._image(archive.read(media.name), media.path, known)
            taken = {n: page for n, page in pages.items() if len(pages) == 1 or n in named or self.options.takes(n)}
            if not taken:
                raise UserError("none of its pages is in the range")
            return {media.path: taken}
        from annotator.importing.videos import read_video  # FFmpeg is slow to load.

        return read_video(archive, media, known, named, self.options, self.staging, self.progress)

    def _image(self, content: bytes, path: str, known: Pictures) -> Pictures:
        digest = digest_of(content)
        if any(picture.digest != digest for picture in known.values()):
            page_sizes(content)  # Damage is the likelier cause, and the better message.
            raise UserError(REPLACEMENT.format(path))
        is_whole = known and (not path.lower().endswith(PAGED_SUFFIXES) or page_count(content) == len(known))
        pictures = known if is_whole else {n: Picture(digest, *size) for n, size in enumerate(page_sizes(content))}
        self.staging.hold(digest, content)
        return pictures

    def _labelled(self, frame: IncomingFrame, notes: Sequence[_Said], general: Sequence[_Said]) -> IncomingFrame:
        entries: dict[Eye, Row] = {}
        for each in notes:
            if each.note.entry and not each.is_list:
                with at(each.where):
                    entry = self._checked(_with_mask(each.note.entry, each, frame.picture, self.options), frame.picture)
                    if (earlier := entries.setdefault(entry.eye, entry)) != replace(entry, image=earlier.image):
                        raise UserError(
                            f"row {earlier.row} already describes this eye of {entry.image}, differently. Keep one"
                        )
        if foreign := [each for each in notes if not each.note.entry or each.is_list]:
            entries = self._assembled(foreign, frame) | entries
        subjects = [each.note.entry.subject if each.note.entry else each.note.subject for each in (*notes, *general)]
        if len(named := list(dict.fromkeys(map(composed, filter(None, subjects))))) > 1:
            raise UserError(
                f"{notes[-1].where}: the subject is {named[1]!r}, but {named[0]!r} in another row for this frame"
            )
        described = frame.described | {
            k: v for each in general if each.note.entry for k, v in each.note.entry.attributes.items()
        }
        return frame._replace(
            picture=_timed(frame.picture, entries),
            described=described,
            subject=named[0] if named else None,
            entries=entries,
        )

    def _assembled(self, notes: Sequence[_Said], frame: IncomingFrame) -> dict[Eye, Row]:
        _, width, height, _ = frame.picture
        rows = {each.note.entry.eye: each.note.entry for each in notes if each.note.entry}
        marks = [mark for each in notes for mark in each.note.marks]
        labeller = next((each.note.labeller for each in notes if each.note.labeller), None)
        with at(f"{notes[-1].where}: {frame.path}"):
            for size in {each.note.size for each in notes} - {None, (width, height)}:
                assert size
                turned = " Its EXIF rotation may have been ignored by the tool that made them." * (
                    size == (height, width)
                )
                raise UserError(
                    f"its labels were drawn on {size[0]} x {size[1]} pixels, and it has {width} x {height}.{turned}"
                )
            _check_one_image(notes)
            found = assemble(marks, self.meanings, width, height)
            if len(rows) == len(found) == 1:  # A close-up's side is in the list alone.
                found = {next(iter(rows)): next(iter(found.values()))}
            entries = {}
            for eye in {**rows, **found}:
                row, made = rows.get(eye) or Row(frame.path, eye=eye), found.get(eye)
                label, confidence = row.label, row.confidence
                if made and made.predicted and label.source != Source.PREDICTED and not label.pupil.is_empty:
                    made = None
                copy_of = None
                if (check := row.attributes.get(shape_check.COLUMN)) and label.source != Source.PREDICTED:
                    label, copy_of = _as_far_as_true(label, check, made.pupil if made else Pupil())
                if made:
                    is_guess = label.source == Source.PREDICTED
                    source = Source.PREDICTED if made.predicted else Source.IMPORTED if is_guess else label.source
                    pupil = (
                        made.pupil
                        if made.pupil.state or not label.pupil.state
                        else replace(made.pupil, state=label.pupil.state)
                    )
                    label = Label(pupil, source, labeller or label.labeller)
                    confidence = made.confidence if confidence is None else confidence
                ours = PATH, shape_check.COLUMN
                attributes = {name: value for name, value in row.attributes.items() if name not in ours}
                entries[eye] = self._checked(
                    Row(frame.path, 0, None, eye, label, confidence, attributes, copy_of=copy_of), frame.picture
                )
        return entries

    def _checked(self, entry: Row, picture: Picture) -> Row:
        check_pupil(entry.label.pupil, picture.width, picture.height)
        return (
            replace(entry, label=Label(entry.label.pupil, Source.PREDICTED)) if self.options.as_predictions else entry
        )


def _check_one_image(notes: Sequence[_Said]) -> None:
    """Paths need only end alike, so the labels of two images can find the same frame."""
    firsts: dict[Archive, str] = {}
    for each in notes:
        if any(not mark.predicted for mark in each.note.marks):
            reference = each.note.references[0].replace("\\", "/")
            shorter, longer = sorted((firsts.setdefault(each.archive, reference), reference), key=len)
            if not f"/{longer}".endswith(f"/{shorter}"):
                raise UserError(
                    f"the labels of both {shorter!r} and {longer!r} fit this frame. "
                    f"Import the images with their folders, so that their paths tell them apart"
                )


def _as_far_as_true(listed: Label, check: str, found: Pupil) -> tuple[Label, str | None]:
    """What the list of frames says of a label still holds only if nobody has edited it. Also names the original."""
    if found.state in (None, listed.pupil.state) and (original := shape_check.original_of(check, found)):
        return listed, original
    is_open = listed.pupil.state == State.OPEN and found.place() is not None
    return Label(Pupil(State.OPEN if is_open else None)), None


def _timed(picture: Picture, entries: Mapping[Eye, Row]) -> Picture:
    """The table's time is exact, where the video of an export may have rounded it."""
    for entry in entries.values() if picture.time is not None else ():
        try:
            time = float(entry.attributes.get(TIME, "").replace(",", "."))
        except ValueError:
            continue
        return picture._replace(time=time) if 0 <= time < 1e9 else picture
    return picture


def _with_mask(entry: Row, said: _Said, picture: Picture, options: Options) -> Row:
    if not entry.mask or options.frames_only:
        return entry
    with at(entry.mask):
        mask = read_grey(said.archive.read(posixpath.join(posixpath.dirname(said.file), entry.mask)))
        contour = traced(_pupil_pixels(mask, picture.width, picture.height))
    return replace(entry, label=replace(entry.label, pupil=replace(entry.label.pupil, contour=contour)))


def _pupil_pixels(mask: Array, width: int, height: int) -> Array:
    if mask.shape != (height, width):
        raise UserError(f"the mask has {mask.shape[1]} x {mask.shape[0]} pixels, and its image {width} x {height}")
    brightest = mask.max()
    # A few levels are classes; many are a soft edge.
    two_tone = np.count_nonzero(mask) == np.count_nonzero(mask == brightest)
    if not two_tone and 1 < np.count_nonzero(np.unique(mask)) <= _MOST_CLASSES:
        raise UserError("the mask has several classes. Make the pupil white and the rest black")
    return np.asarray(mask > brightest / 2)
