"""Tables as an import meets them: our own `labels.csv`, and a lab's under any name and with other columns."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from annotator.errors import UserError
from annotator.formats import mask_names
from annotator.formats.mask_classes import MaskClasses
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader
from annotator.formats.rows import Row
from annotator.formats.spreadsheet import NoHeaderError
from annotator.formats.table import Cells
from annotator.formats.table_checks import TableChecks
from annotator.formats.table_classes import class_column, pupil_classes
from annotator.formats.table_columns import Columns
from annotator.formats.table_files import NOT_FOUND, Table, finds, open_table, recognises
from annotator.formats.table_finish import Finish
from annotator.formats.table_media import STACKS, ImageNames, video_references
from annotator.formats.table_parts import in_our_columns
from annotator.label import Source
from ml.pupil import Eye

_NO_CENTRE = (
    "it is marked as not valid, or has no centre, or one of 0, 0 or -1, -1, as trackers write when they find none",
    "Its frame has no label: label it here",
)


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        try:
            yield from annotations(file, open_table(stream, file.mapping, not recognises(file.name, b"")))
        except NoHeaderError as error:
            raise UserError(f"{error}. Name the image's column with --map, as in --map photo=image") from error


READER = Reader(recognises, read, finds=finds, has_classes=False)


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
        self._columns = columns = Columns.of(table.header, first_row, file.mapping, file.archive, is_ours)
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
        is_in_shares = columns.has(["x_share"])
        sides = columns.frame_sides() if self._is_foreign and not is_in_shares else ()
        self._finish = Finish(classes, is_in_shares, box, sides, self._is_foreign)
        self._checks = TableChecks(file, columns, self._finish, self._is_foreign)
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
        if self._is_foreign:
            columns.check_centre()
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
            self._checks.add_face(left, right)

    def _foreign_row(self, cells: dict[str, str], number: int, position: str) -> Row:
        if "x" in cells and "y" in cells and not self._file.frames_only:
            with suppress(UserError):
                if (self._number(cells["x"]), self._number(cells["y"])) in NOT_FOUND:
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
        self._checks.add(row)
        finish = self._finish if row.mask or self._needs_converting or self._finish.box else None
        return ImageAnnotation(references, position, index=row.index, row=row, finish=finish, is_loose=is_loose)

    def check_all(self) -> None:
        if not self._file.frames_only:
            self._checks.check()
            self._checks.count_unread(self._count)


def _is_set(cell: str) -> bool:
    return not re.fullmatch(r"(0|-1)([.,]0*)?", cell)
