"""The files of an export, one after another."""

import posixpath
import textwrap
from collections.abc import Callable, Container, Generator, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from annotator.errors import UserError, at
from annotator.exporting.chosen_frames import ChosenFrame, ChosenFrames
from annotator.exporting.selection import SPLITS, Selection
from annotator.exporting.spelling import as_stored
from annotator.exporting.splits import splitter
from annotator.exporting.table_videos import TableVideos
from annotator.formats import writer_of
from annotator.formats.frame_list import FrameList
from annotator.formats.regions import RegionsWriter
from annotator.formats.spreadsheet import as_text, csv_lines
from annotator.formats.writing import BaseWriter, Draft, File, Item, class_of
from annotator.label import LabelledFrame, are_all_eyes
from annotator.labelling.spot_checks.bounds import describe_bound, standing_bounds
from annotator.media.images import PAGED_SUFFIXES, as_png, read_pixels
from annotator.media.pages import has_pages, only_pages
from annotator.media.paths import CROPS, MASKS, still_name
from annotator.progress import Progress
from annotator.versioning.contents import Contents, LiveContents, open_contents
from annotator.versioning.snapshots.whole_videos import NO_ID
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.pupil import Array, Eye, Kind

_ABOUT_FRAME_LIST = (
    "frames.csv has each frame's subject and attributes, and each eye's state, source, labeller and approval, "
    "with a shape_check by which an import tells edited shapes. "
    "Images are as they came in, 16 bits included; a video's frame or a page is a PNG with its number. "
    "An image of a type that this format's tools cannot open is a PNG of the same pixels, such as a.pgm.png."
)
_ABOUT_GAPS = (
    "In a video or a multi-page file, black frames stand for those that are not in this export. "
    "A recording that is here in full is the file as it came, with any damage that it had."
)
_ABOUT_SPLITS = (
    "No subject is in two splits, and nor are identical images. "
    "Frames that name no subject are kept with their video and their look-alikes."
)
_ABOUT_MASKS = (
    f"{MASKS}/ has the visible pupils in white. A closed or hidden eye is black; without a known area there is no mask."
)
_ABOUT_CROPS = f"{CROPS}/ has each placed eye. Take crops.csv's left and top from a coordinate to get it in the crop."


@dataclass
class ExportCounts:
    frames: int = 0
    labels: int = 0
    predictions: int = 0


def export_files(
    workspace: Workspace, selection: Selection, progress: Progress, counts: ExportCounts
) -> Generator[File]:
    with open_contents(workspace, selection.dataset, selection.version) as contents:
        attributes, is_table = contents.attribute_names(), writer_of(selection.format).is_table
        filters = [as_stored(each, contents, attributes) for each in selection.filters()]
        chosen = ChosenFrames(contents, selection, filters, progress)
        bounds = _bounds(contents, selection)
        names = [name for name, share in zip(SPLITS, selection.split, strict=False) if share]
        split_of: Callable[[LabelledFrame], str] = _no_split
        if names:
            split_of = splitter(chosen.listed, list(chosen.stand_ins()), selection.split, contents.read, progress)
        whole = chosen.whole_paths(split_of) if is_table else set()
        videos = partial(TableVideos, contents, chosen.recordings, whole, workspace.home)
        splits = {name: _Split(contents, selection, attributes, videos()) for name in names or [""]}
        undecoded: Container[str] = chosen.recordings if selection.no_images else whole
        for each in chosen.all(() if selection.crops else undecoded):
            counts.frames += 1
            counts.labels += len(each.frame.labels) - len(each.confidences)
            counts.predictions += len(each.confidences)
            with at(each.frame.path):
                yield from _under(split := split_of(each.frame), splits[split].add(each))
        if not counts.frames and selection.is_narrowed:
            raise UserError(f"No frame of {selection.dataset} passes the filters ({selection.describe_filters()}).")
        for name, part in splits.items():
            yield from _under(name, part.finish())
        writer = next(iter(splits.values())).writer
        yield from writer.settings(contents.label_kind, names)
        yield "README.txt", [_readme(selection, writer, contents.label_kind, counts, bounds).encode()]


def _bounds(contents: Contents, selection: Selection) -> list[str]:
    if not (selection.predictions and isinstance(contents, LiveContents)):
        return []
    # A narrowed export must not name the videos that it has left out.
    bounds = standing_bounds(contents.workspace, contents.dataset, () if selection.is_narrowed else None)
    return list(map(describe_bound, bounds))


def _no_split(_: LabelledFrame) -> str:
    return ""


def _under(folder: str, files: Iterator[File]) -> Iterator[File]:
    return ((posixpath.join(folder, name), pieces) for name, pieces in files)


class _Split:
    """One split, which is a whole export by itself."""

    def __init__(self, contents: Contents, selection: Selection, attributes: list[str], videos: TableVideos) -> None:
        self._contents, self._selection, self._videos = contents, selection, videos
        self.writer: BaseWriter = writer_of(selection.format)(contents.label_kind, attributes)
        self._list = None if self.writer.is_table else FrameList(self.writer)
        self._regions = RegionsWriter(contents.kind, contents.regions)
        self._taken: set[int] = set()  # hashes of the files' names
        self._pages: dict[tuple[str, str], set[int]] = {}  # by a multi-page file's path and digest
        self._crops = Draft(b"crop,image,eye,left,top\r\n")

    def add(self, chosen: ChosenFrame) -> Iterator[File]:
        frame, confidences, _ = chosen
        name = still_name(frame.path, frame.index) if self._is_one_of_several(frame) else frame.path
        is_converted = not (self.writer.is_table or name.lower().endswith(self.writer.readable_images))
        readable = f"{name}.png" if is_converted else name
        file = frame.path if self.writer.is_table else self._free(self.writer.place(frame, readable))
        item = Item(frame, file, confidences)
        yield from self.writer.add(item)
        if frame.id != NO_ID or frame.path not in self._videos.whole:  # An import gives those their sample's.
            self._regions.add(frame)
        if self._list:
            self._list.add(item, name)
        if not self._selection.no_images:
            yield from self._image(chosen, file, is_still=name != frame.path, is_converted=is_converted)
        if self._selection.masks or self._selection.crops:
            yield from self._derived(chosen, name)

    def finish(self) -> Iterator[File]:
        yield from self._videos.finish()
        for (path, digest), pages in self._pages.items():
            with at(path):
                yield path, [only_pages(self._contents.read(digest), pages)]
        if self._selection.crops:
            yield f"{CROPS}/crops.csv", self._crops.pieces()
        yield from self._list.finish() if self._list else ()
        yield from self._regions.finish()
        yield from self.writer.finish()

    def _is_one_of_several(self, frame: LabelledFrame) -> bool:
        if frame.index or frame.time is not None:
            return True
        is_needed = not self.writer.is_table or self._selection.masks or self._selection.crops
        may_have_pages = is_needed and frame.path.lower().endswith(PAGED_SUFFIXES)
        return may_have_pages and has_pages(self._contents.read(frame.digest))

    def _free(self, file: str) -> str:
        """Find a free name. Some formats name a label after its image, so a.jpg must not lie beside a.png."""
        while (key := hash(posixpath.splitext(file)[0].lower())) in self._taken:
            file = self.writer.another_place(file)
        self._taken.add(key)
        return file

    def _pixels(self, chosen: ChosenFrame) -> Array:
        frame, _, decoded = chosen
        return decoded.pixels() if decoded else read_pixels(self._contents.read(frame.digest), frame.index)

    def _image(self, chosen: ChosenFrame, file: str, is_still: bool, is_converted: bool) -> Iterator[File]:
        frame = chosen.frame
        if not self.writer.is_table:
            content = as_png(self._pixels(chosen)) if chosen.decoded else self._contents.read(frame.digest)
            is_page = frame.time is None and (is_still or is_converted or has_pages(content))
            yield file, [as_png(read_pixels(content, frame.index)) if is_page else content]
        elif frame.time is not None:
            self._videos.add(frame)
        elif (file, frame.digest) in self._pages:
            self._pages[file, frame.digest].add(frame.index)
        elif has_pages(content := self._contents.read(frame.digest)):
            self._pages[file, frame.digest] = {frame.index}
        else:
            yield file, [content]

    def _derived(self, chosen: ChosenFrame, name: str) -> Iterator[File]:
        from annotator.exporting.derived import crops_of, mask_of  # OpenCV is slow to load.

        frame, confidences, _ = chosen
        inside = posixpath.join("predicted" if confidences else "", name.removesuffix(".png"))
        pupils = frame.pupils
        if self._selection.masks and are_all_eyes(pupils) and (mask := mask_of(pupils, frame.width, frame.height)):
            yield f"{MASKS}/{inside}.png", [mask]
        if self._selection.crops and any(pupil.place() for pupil in pupils.values()):
            for eye, left, top, pixels in crops_of(pupils, self._pixels(chosen)):
                crop = f"{inside}.{class_of(eye, 'eye')}.png"
                yield f"{CROPS}/{crop}", [as_png(pixels)]
                row = as_text(crop), as_text(name), "" if eye == Eye.ONLY else eye, left, top
                self._crops.add("".join(csv_lines([row])).encode())


def _readme(selection: Selection, writer: BaseWriter, kind: Kind, counts: ExportCounts, bounds: list[str]) -> str:
    when = f"version {selection.version}" if selection.version else f"{datetime.now(UTC):%Y-%m-%d}"
    holds = f"{counted(counts.frames, 'frame')} and {counted(counts.labels, 'label')}"
    predictions = "It holds no predictions."
    if selection.predictions:
        predictions = f"Predictions that nobody has accepted, marked as such: {counts.predictions:,}."
    sides = " Left and right are the subject's own." if kind == Kind.FACE else ""
    applies = {
        f"{selection.dataset}, {when}, in the format {selection.format}: {holds}. {predictions}": True,
        f"Only frames with: {selection.describe_filters()}.": selection.is_narrowed or selection.labelled_only,
        **dict.fromkeys(bounds, True),
        f"{writer.convention} They refer to the upright image, after any EXIF rotation.{sides}": True,
        writer.steps: writer.steps,
        writer.losses: writer.losses,
        _ABOUT_FRAME_LIST: not writer.is_table,
        _ABOUT_GAPS: writer.is_table and not selection.no_images,
        _ABOUT_SPLITS: selection.split,
        _ABOUT_MASKS: selection.masks,
        _ABOUT_CROPS: selection.crops,
    }
    paragraphs = (line for text, is_shown in applies.items() if is_shown for line in text.splitlines())
    return "\n\n".join(textwrap.fill(paragraph, 100, break_on_hyphens=False) for paragraph in paragraphs) + "\n"
