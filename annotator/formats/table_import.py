"""Tables as an import meets them: our own `labels.csv`, and a lab's under any name and with other columns."""

import math
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, dropwhile, islice
from typing import IO, NamedTuple

from annotator.errors import UserError, at
from annotator.formats import mask_classes, mask_names
from annotator.formats.archives import Archive, is_derived
from annotator.formats.coordinates import CORNER, traced
from annotator.formats.mapping import NameMap
from annotator.formats.mask_classes import PUPIL, MaskClasses
from annotator.formats.mask_layout import layout_of
from annotator.formats.reading import HEAD_BYTES, ImageAnnotation, LabelFile, Reader
from annotator.formats.rows import PATH, Row
from annotator.formats.spreadsheet import (
    NoHeaderError,
    Spreadsheet,
    bare_rows,
    is_number,
    names_media,
    parse_number,
    readable,
)
from annotator.formats.table import FILE_NAME, Cells
from annotator.formats.table_classes import class_column, pupil_classes
from annotator.formats.table_columns import (
    ATTRIBUTE,
    Columns,
    in_our_columns,
    is_header,
    names_other_thing,
)
from annotator.formats.table_media import STACKS, ImageNames, stack_of, video_references
from annotator.label import Source
from ml.pupil import Eye, Point, Pupil

_SUFFIXES = (".csv", ".tsv", ".txt")
_NOT_FOUND = ((0, 0), (-1, -1))  # as trackers write a centre that they did not find
_LARGEST_SHARE = 1.5
_LARGEST_CODE = 5  # A column of no larger numbers holds classes or seconds, not pixels.
_SHORTEST_COUNT = 3  # rows, for 1, 2, 3 to be no chance
_FIRST_ROWS = 20
_MARGIN = 0.1  # of the frame's longer side, by which a centre may lie outside it
_NO_CENTRE = (
    "it is marked as not valid, or has no centre, or one of 0, 0 or -1, -1, as trackers write when they find none",
    "Its frame has no label: label it here",
)


class Table(NamedTuple):
    header: list[str]
    rows: Iterable[tuple[int, list[str]]]  # each with its number as a spreadsheet shows it
    number: Callable[[str], float] = parse_number


def recognises(name: str, head: bytes) -> bool:
    return posixpath.basename(name).lower() == FILE_NAME


def finds(archive: Archive, mapping: NameMap, is_wanted: bool) -> list[str]:
    """Return the tables of any name that seem to hold labels. Masks outweigh a table that does not name them."""
    found, yields_to_masks = [], layout_of(archive).images and not is_wanted
    for name in archive.ending(_SUFFIXES):
        with at(archive.place(name)), archive.open(name) as file:
            head = readable(file.read(HEAD_BYTES))
        try:
            table = _open_table(
                head, mapping, is_wanted or any(told.lower().startswith("column") for told in mapping.parts)
            )
        except UserError:
            continue
        if PATH in map(str.lower, table.header) or is_derived(name):
            continue
        try:
            first = next(iter(table.rows), (0, []))[1]
            columns = Columns.of(table.header, first, mapping, is_ours=False)
        except UserError:  # Reading it says what is wrong.
            found.append(name)
            continue
        has_labels = (_names_masks if yields_to_masks else _seems_labelled)(archive, name, columns, first)
        if is_wanted or columns.told or has_labels:
            found.append(name)
    return found


def _names_masks(archive: Archive, name: str, columns: Columns, first_row: list[str]) -> bool:
    cell = dict(zip(columns.names, first_row, strict=False)).get(columns.name_of("mask"), "").replace("\\", "/")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), cell))
    return columns.has(["mask"]) and (not cell or path in archive.names)


def is_of_other_thing(archive: Archive, name: str) -> bool:
    """Tell whether its name says gaze or the like, beyond what its video's says."""
    stem = name.rpartition(".")[0].removeprefix((stack_of(archive, name) or "").rpartition(".")[0])
    return names_other_thing(posixpath.basename(stem))


def _seems_labelled(archive: Archive, name: str, columns: Columns, first_row: list[str]) -> bool:
    if is_of_other_thing(archive, name) and "pupil" not in " ".join(columns.names).lower():
        return False
    if columns.has(["image"]) and len(columns.numeric(first_row)) > 1:
        return True
    if columns.has(["image", "frame", "frame_from_1"]):
        return columns.gives_labels or bool(columns.coordinate_pair())
    return columns.has(["x"]) and bool(stack_of(archive, name) or not columns.untold())


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        try:
            yield from annotations(file, _open_table(stream, file.mapping, not recognises(file.name, b"")))
        except NoHeaderError as error:
            raise UserError(f"{error}. Name the image's column with --map, as in --map photo=image") from error


READER = Reader(recognises, read, finds=finds, has_classes=False)


def _open_table(stream: IO[bytes], mapping: NameMap, may_be_numbers: bool) -> Table:
    """Return the rows under its header. Without one they must name an image, unless they may be numbers alone."""
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    try:
        Spreadsheet(readable(head), partial(is_header, mapping))
    except NoHeaderError:
        rows = [cells for _, cells in islice(_bare_rows(readable(head), may_be_numbers), _FIRST_ROWS)]
        if count := next((len(cells) for cells in rows if len(cells) > 2 and sum(map(is_number, cells)) > 1), 0):
            is_plain = count == 3 and names_media(rows[0][0]) and may_be_centres([cells[1:] for cells in rows])
            header = ["image", "x", "y"] if is_plain else [f"column {number + 1}" for number in range(count)]
            return Table(header, _bare_rows(stream, may_be_numbers))
    sheet = Spreadsheet(stream, partial(is_header, mapping))
    return Table(sheet.header, sheet, sheet.number)


def _bare_rows(stream: IO[bytes], may_be_numbers: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines below any title."""

    def is_title(cells: list[str]) -> bool:
        names_image = names_media(cells[0]) or (any(map(names_media, cells)) and sum(map(is_number, cells)) > 1)
        return not (names_image or (may_be_numbers and all(map(is_number, cells))))

    return dropwhile(lambda row: is_title(row[1]), bare_rows(stream))


def may_be_centres(rows: Sequence[list[str]]) -> bool:
    """Tell whether two columns without names may be x and y, and are no frames with their times, nor classes."""
    pairs = (tuple(float(cell.replace(",", ".")) for cell in row) for row in rows if all(map(is_number, row)))
    if not (points := [pair for pair in pairs if len(pair) == 2 and pair not in _NOT_FOUND]):
        return True
    xs, ys = zip(*points, strict=True)
    are_shares = max(*xs, *ys) <= _LARGEST_SHARE and any(x % 1 for x in xs)
    return are_shares or (min(max(xs), max(ys)) > _LARGEST_CODE and not (_counts_from(0, xs) or _counts_from(1, xs)))


def _counts_from(start: int, numbers: Sequence[float]) -> bool:
    return len(numbers) >= _SHORTEST_COUNT and list(numbers) == list(range(start, start + len(numbers)))


def annotations(file: LabelFile, table: Table) -> Iterator[ImageAnnotation]:
    rows = iter(table.rows)
    first = next(rows, None)
    reader = _RowReader(file, table, first[1] if first else [])
    for number, cells in reader.with_classes_known(chain([first] if first else [], rows)):
        with file.guard(position := f"row {number}"):
            yield from reader.read(number, position, cells)
    reader.check_all()


class _RowReader:
    def __init__(self, file: LabelFile, table: Table, first_row: list[str]) -> None:
        self._file, self._number = file, table.number
        is_ours = recognises(file.name, b"")
        self._columns = columns = Columns.of(table.header, first_row, file.mapping, is_ours)
        self._keys = columns.keys()
        file.guesses.update(columns.guessed)
        # A lab's table is read with more allowance than one in our own columns.
        self._is_foreign = not columns.is_as_we_write and (columns.is_foreign or not is_ours)
        self._needs_converting = self._is_foreign or columns.is_foreign
        self._has_images_beside = any(posixpath.dirname(name) == file.folder for name in file.archive.media)
        self._videos = () if columns.has(["image"]) else video_references(file.archive, file.name)
        self._is_by_line = bool(self._videos) and not columns.has(["frame", "frame_from_1"])
        self._first_number = self._count = 0
        self._may_be_predicted = self._is_foreign and not columns.has(["source"])
        self._is_named_predicted = not mask_names.PREDICTED.isdisjoint(mask_names.parse(file.name).roles)
        self._images = ImageNames(file.archive, file.name)
        self._class_column = class_column(columns, first_row) if self._is_foreign and not file.frames_only else None
        self._pupil_classes: dict[str, Eye] | None = None
        classes = MaskClasses.told(file, file.folder, file.class_name) if columns.has(["mask"]) else MaskClasses()
        box = () if columns.is_as_we_write else columns.possible_box()
        self._finish = _Finish(classes, columns.has(["x_share"]), box, self._is_foreign)
        self._masks: list[str] = []
        self._centres: list[float] = []  # the larger coordinate of each
        self._angles: list[float] = []
        self._frames: set[int] = set()
        self._mirrored = 0  # faces whose left eye is on the image's left, less the others
        self._check_columns(first_row, is_ours)

    def _check_columns(self, first_row: list[str], is_ours: bool) -> None:
        columns = self._columns
        if self._is_by_line and (columns.untold() or not columns.gives_labels):
            raise UserError(
                "no column names the image or the frame. Say which does, as in --map photo=image or --map n=frame. "
                f"The columns are: {columns.listed()}"
            )
        archive = self._file.archive
        if self._videos and not self._is_by_line and archive.media and not archive.ending(STACKS):
            raise UserError(
                "it numbers frames, and the video is missing. If the images have these numbers in their names, "
                f"add --map '{columns.name_of('frame')}=image'"
            )
        if self._file.frames_only or columns.is_as_we_write:
            return
        if columns.has(["x_share"]) != columns.has(["y_share"]):
            raise UserError("x_share and y_share go together. Give both with --map")
        columns.check_units()
        if not columns.has(["x", "cx", "x_share", "x_min", "contour", "mask"]):
            numeric = [] if is_ours and not columns.is_foreign else columns.numeric(first_row)
            if len(pair := columns.coordinate_pair() or numeric) > 1 and not columns.gives_labels:
                raise UserError(
                    f"no column gives a label. Say which hold the centre, as in --map '{pair[0]}=x' --map "
                    f"'{pair[1]}=y', or a box's x_min, y_min, x_max and y_max, or add --frames-only. "
                    f"The columns are: {columns.listed()}"
                )

    def with_classes_known(self, rows: Iterable[tuple[int, list[str]]]) -> Iterable[tuple[int, list[str]]]:
        """Return the same rows, after a look at all their classes if they have any."""
        if column := self._class_column:
            rows, place = list(rows), self._columns.names.index(column)
            names = {cells[place] for _, cells in rows if any(cells[place : place + 1])}
            self._pupil_classes = pupil_classes(self._file, column, names, self._columns.has(["x_min", "width"]))
        return rows

    def read(self, number: int, position: str, cells: list[str]) -> Iterator[ImageAnnotation]:
        self._first_number, self._count = self._first_number or number, self._count + 1
        if any(cells[len(self._keys) :]):
            raise UserError(f"it has {len(cells)} values, and the first row {len(self._keys)}")
        filled = {key: cell for key, cell in zip(self._keys, cells, strict=False) if key and cell}
        if self._is_by_line:
            if number - self._first_number != self._count - 1:
                raise UserError(
                    "a line above it is empty, and each line is a frame. Delete that, or write nan for x and y in it"
                )
            filled["frame"] = str(self._count - 1)
        if not self._needs_converting:
            row = Cells(self._number, filled).row(number, self._file.frames_only)
            if row.label.pupil.centre == (-1, -1) and "source" not in filled:  # 0, 0 is a pixel of the frame.
                row = self._foreign_row(filled, number, position)
            yield self._annotation(row, position, (row.image,), not (self._has_images_beside or "/" in row.image))
            return
        if self._pupil_classes is not None and (name := filled.pop(self._class_column or "", None)):
            if name not in self._pupil_classes:
                remedy = "If it is the pupil, name it with --class"
                self._file.not_imported("row", f"the class {name[:40]!r} is not used", remedy, position)
                return
            if (eye := self._pupil_classes[name]) != Eye.ONLY:
                filled["eye"] = eye.value
        references = self._videos or self._images.references(filled.get("image", ""), filled.get("subject"))
        if self._videos and not ("frame" in filled or "\0frame_from_1" in filled):
            raise UserError("the frame cell is empty")
        if references:
            filled["image"] = references[0]
        centres = {}
        for own in in_our_columns(filled, self._number):
            row = self._foreign_row(own, number, position)
            centres[row.eye] = row.label.pupil.centre
            yield self._annotation(row, position, references, is_loose=True)
        if (left := centres.get(Eye.LEFT)) and (right := centres.get(Eye.RIGHT)):
            self._mirrored += 1 if left.x < right.x else -1

    def _foreign_row(self, cells: dict[str, str], number: int, position: str) -> Row:
        if "x" in cells and "y" in cells and not self._file.frames_only:
            with suppress(UserError):
                if (self._number(cells["x"]), self._number(cells["y"])) in _NOT_FOUND:
                    cells = {key: cell for key, cell in cells.items() if key not in ("x", "y", "rx", "ry", "angle")}
        if not ("x" in cells or "y" in cells or "cx" in cells):
            cells = {key: cell for key, cell in cells.items() if key not in ("rx", "ry", "angle") or _is_set(cell)}
        row = Cells(self._number, cells).row(number, self._file.frames_only)
        if row.label.pupil.is_empty and not (row.mask or self._file.frames_only) and self._columns.gives_labels:
            self._file.not_imported("row", *_NO_CENTRE, position)
        is_predicted = row.confidence is not None or (self._is_named_predicted and not row.label.pupil.is_empty)
        if self._may_be_predicted and is_predicted:
            return replace(row, label=replace(row.label, source=Source.PREDICTED))
        return row

    def _annotation(self, row: Row, position: str, references: tuple[str, ...], is_loose: bool) -> ImageAnnotation:
        pupil = row.label.pupil
        if row.mask:
            self._masks.append(posixpath.join(self._file.folder, row.mask))
        if row.label.source == Source.IMPORTED or not self._columns.is_as_we_write:
            if place := pupil.centre or (pupil.contour and pupil.contour.points[0].tolist()):
                self._centres.append(max(map(abs, place)))
            if pupil.ellipse:
                self._angles.append(abs(pupil.ellipse.angle))
            self._frames.add(row.index)
        finish = self._finish if row.mask or self._needs_converting or self._finish.box else None
        return ImageAnnotation(references, position, index=row.index, row=row, finish=finish, is_loose=is_loose)

    def check_all(self) -> None:
        """Refuse what no single row can show to be wrong."""
        columns, file = self._columns, self._file
        if file.frames_only:
            return
        x, y, angle = columns.name_of("x"), columns.name_of("y"), columns.name_of("angle")
        in_first_pixel = sum(size % 1 > 0 and size <= _LARGEST_SHARE for size in self._centres)
        if 2 * in_first_pixel > len(self._centres) and not self._finish.is_in_shares:
            which = "every centre lies" if max(self._centres) <= _LARGEST_SHARE else "most centres lie"
            raise UserError(
                f"{which} in the first pixel, so they seem to be shares of the frame. If they count from "
                f"its top left corner, add --map '{x}=x_share' --map '{y}=y_share'"
            )
        if self._finish.is_in_shares and (largest := max(self._centres, default=0)) > _LARGEST_SHARE:
            raise UserError(f"a share of the frame lies between 0 and 1, and it has {largest:g}")
        may_be_radians = any(size % 1 for size in self._angles) and max(self._angles) <= 2 * math.pi
        if may_be_radians and self._is_foreign and columns.has(["angle"]) and angle not in columns.told:
            ways = f"--map '{angle}=radians', or --map '{angle}=angle' if they are degrees"
            raise UserError(f"every angle is below 2 pi, so they seem to be radians. Add {ways}")
        frame = columns.name_of("frame")
        is_guessed = self._is_foreign and columns.has(["frame"]) and frame not in columns.told
        if is_guessed and _counts_from(1, sorted(self._frames)):
            ways = f"--map '{frame}=frame_from_1', or --map '{frame}=frame' if the first has no row"
            raise UserError(f"its frames count 1, 2, 3, and ours count from 0. Add {ways}")
        if self._mirrored > 0 and x not in columns.told:
            raise UserError(
                "its left eye lies on the image's left, and ours is the subject's own. Unless the images are "
                f"mirrored, add {columns.with_sides_swapped()}"
            )
        if self._finish.classes.names_pupil:
            mask_classes.survey(file, self._finish.classes, self._masks)
        self._count_unread()

    def _count_unread(self) -> None:
        columns, file = self._columns, self._file
        if columns.is_as_we_write:
            return
        pair, sizes = columns.coordinate_pair(), [] if self._finish.box else columns.unread_sizes()
        if not columns.gives_labels and columns.untold():
            reason = "no column gives a label, so the rows gave frames and attributes alone"
            file.not_imported("row", reason, "Say what a column means, as in --map COLUMN=x", count=self._count)
        elif pair:
            reason = f"the columns {pair[0]!r} and {pair[1]!r} are kept as attributes"
            remedy = f"If they are the pupil's centre, add --map '{pair[0]}=x' --map '{pair[1]}=y'"
            file.not_imported("point", reason, remedy, count=self._count)
        if sizes and columns.has(["x", "x_share"]):
            reason = f"the sizes in {', '.join(sizes)} are kept as attributes, since they may be whole or half axes"
            remedy = f"Say which, as in --map '{sizes[0]}=rx' for a half axis, or =width or =diameter for a whole one"
            file.not_imported("shape", reason, remedy, count=len(self._centres))


def _is_set(cell: str) -> bool:
    return not re.fullmatch(r"(0|-1)([.,]0*)?", cell)


@dataclass(frozen=True)
class _Finish:
    """What is left to do for a row once its frame's size is known."""

    classes: MaskClasses
    is_in_shares: bool
    box: tuple[str, ...]  # the columns of any x, y, width and height. The last two had better be the frame's.
    is_foreign: bool

    def __call__(self, annotation: ImageAnnotation, file: LabelFile, width: int, height: int) -> ImageAnnotation:
        row = annotation.row
        assert row
        pupil = row.label.pupil
        if self.box and pupil.centre:
            _check_no_box(row, self.box, width, height)
        if self.is_in_shares:
            pupil = _in_pixels(pupil, width, height)
        if self.is_foreign and pupil.centre:
            _check_inside(pupil.centre, width, height)
        if row.mask:
            with at(row.mask):
                pupil = self._with_mask(pupil, row, file, annotation.position, (width, height))
        return annotation._replace(row=replace(row, label=replace(row.label, pupil=pupil)))

    def _with_mask(self, pupil: Pupil, row: Row, file: LabelFile, position: str, size: tuple[int, int]) -> Pupil:
        name = posixpath.join(file.folder, row.mask or "")
        mask = mask_classes.read_sized(file.archive.read(name), name, *size)
        own = PUPIL if row.eye == Eye.ONLY else f"{row.eye}_{PUPIL}"
        parts = mask_classes.part_pixels(mask, self.classes, own, file)
        if (pixels := parts.pop(own, None)) is not None:
            pupil = replace(pupil, contour=traced(pixels))
        elif pupil.is_empty and self.classes.empty:
            pupil = Pupil(self.classes.empty)
        elif pupil.is_empty:
            mask_classes.count_empty(file, position)
        others = mask_classes.pupils_of(parts)
        return replace(pupil, **(others.get(row.eye) or others.get(Eye.ONLY) or Pupil()).named_parts())


def _check_inside(centre: Point, width: int, height: int) -> None:
    margin = _MARGIN * max(width, height)
    if not (-margin <= centre.x <= width + margin and -margin <= centre.y <= height + margin):
        raise UserError(
            f"the centre {centre.x:g}, {centre.y:g} lies outside the frame, which has {width} x {height} pixels. "
            "The table may be of another size, or of a screen. If only this row is wrong, add --skip-bad"
        )


def _check_no_box(row: Row, box: tuple[str, ...], width: int, height: int) -> None:
    x, y, *sides = box
    cells = [row.attributes.get(name, "") for name in sides]
    if all(map(is_number, cells)) and [float(cell.replace(",", ".")) for cell in cells] != [width, height]:
        raise UserError(
            f"beside {sides[0]} and {sides[1]}, {x} and {y} may be a box's corner or its centre. Add --map "
            f"'{sides[0]}=width' --map '{sides[1]}=height', and for a corner --map '{x}=x_min' --map '{y}=y_min'. "
            f"If they are not the pupil's, add --map '{sides[0]}={ATTRIBUTE}'"
        )


def _in_pixels(pupil: Pupil, width: int, height: int) -> Pupil:
    """Convert shares, which count from the frame's corner. Radii of over 1 are in pixels already."""
    scaled, ellipse = pupil.moved(-CORNER, -CORNER).resized(width, height), pupil.ellipse
    if ellipse and scaled.ellipse:
        radii = ellipse.rx, ellipse.ry
        if max(radii) <= 1:
            if width != height and (ellipse.angle or ellipse.rx == ellipse.ry):
                raise UserError("its radius is a share, which may be of the width or of the height. Give it in pixels")
            radii = ellipse.rx * width, ellipse.ry * height
        scaled = replace(scaled, ellipse=replace(scaled.ellipse, rx=radii[0], ry=radii[1], angle=ellipse.angle))
    return scaled.rounded()
