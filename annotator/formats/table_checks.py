"""What is wrong with a table though no single row shows it, such as the unit of a column."""

import math
import posixpath

from annotator.errors import UserError
from annotator.formats import mask_classes
from annotator.formats.reading import LabelFile
from annotator.formats.rows import Row
from annotator.formats.table_columns import Columns
from annotator.formats.table_files import LARGEST_SHARE, counts_from
from annotator.formats.table_finish import Finish
from annotator.formats.table_parts import ATTRIBUTE
from annotator.label import Source
from ml.pupil import Point


class TableChecks:
    def __init__(self, file: LabelFile, columns: Columns, finish: Finish, is_foreign: bool) -> None:
        self._file, self._columns, self._finish, self._is_foreign = file, columns, finish, is_foreign
        self._masks: list[str] = []
        self._centres: list[float] = []  # the larger coordinate of each
        self._angles: list[float] = []
        self._largest_radius = 0.0
        self._frames: set[int] = set()
        self._mirrored = 0  # faces whose left eye is on the image's left, less the others

    def add(self, row: Row) -> None:
        pupil = row.label.pupil
        if row.mask:
            self._masks.append(posixpath.join(self._file.folder, row.mask))
        if row.label.source == Source.IMPORTED or not self._columns.is_as_we_write:
            if place := pupil.centre or (pupil.contour and pupil.contour.points[0].tolist()):
                self._centres.append(max(map(abs, place)))
            if pupil.ellipse:
                self._angles.append(abs(pupil.ellipse.angle))
                self._largest_radius = max(self._largest_radius, pupil.ellipse.rx, pupil.ellipse.ry)
            self._frames.add(row.index)

    def add_face(self, left: Point, right: Point) -> None:
        self._mirrored += 1 if left.x < right.x else -1

    def check(self) -> None:
        columns, file = self._columns, self._file
        x, y, angle = columns.name_of("x"), columns.name_of("y"), columns.name_of("angle")
        in_first_pixel = sum(size % 1 > 0 and size <= LARGEST_SHARE for size in self._centres)
        if 2 * in_first_pixel > len(self._centres) and not self._finish.is_in_shares:
            which = "every centre lies" if max(self._centres) <= LARGEST_SHARE else "most centres lie"
            raise UserError(
                f"{which} in the first pixel, so they seem to be shares of the frame. If they count from "
                f"its top left corner, add --map '{x}=x_share' --map '{y}=y_share'"
            )
        if self._finish.is_in_shares and (largest := max(self._centres, default=0)) > LARGEST_SHARE:
            raise UserError(f"a share of the frame lies between 0 and 1, and it has {largest:g}")
        if self._is_foreign and 0 < self._largest_radius < 1 and not self._finish.is_in_shares:
            raise UserError(
                "every radius is under a pixel, so the sizes seem to be in another unit than the centres. "
                f"Give them in pixels, or keep them as attributes with --map COLUMN={ATTRIBUTE}"
            )
        may_be_radians = any(size % 1 for size in self._angles) and max(self._angles) <= 2 * math.pi
        if may_be_radians and self._is_foreign and columns.has(["angle"]) and angle not in columns.told:
            ways = f"--map '{angle}=radians', or --map '{angle}=angle' if they are degrees"
            raise UserError(f"every angle is below 2 pi, so they seem to be radians. Add {ways}")
        frame = columns.name_of("frame")
        is_guessed = self._is_foreign and columns.has(["frame"]) and frame not in columns.told
        if is_guessed and counts_from(1, sorted(self._frames)):
            ways = f"--map '{frame}=frame_from_1', or --map '{frame}=frame' if the first has no row"
            raise UserError(f"its frames count 1, 2, 3, and ours count from 0. Add {ways}")
        if self._mirrored > 0 and x not in columns.told:
            raise UserError(
                "its left eye lies on the image's left, and ours is the subject's own. Unless the images are "
                f"mirrored, add {columns.with_sides_swapped()}"
            )
        if self._finish.classes.names_pupil:
            mask_classes.survey(file, self._finish.classes, self._masks)

    def count_unread(self, rows: int) -> None:
        columns, file = self._columns, self._file
        if columns.is_as_we_write:
            return
        pair, sizes = columns.coordinate_pair(), [] if self._finish.box else columns.unread_sizes()
        if not columns.gives_labels and columns.untold():
            reason = "no column gives a label, so the rows gave frames and attributes alone"
            file.not_imported("row", reason, "Say what a column means, as in --map COLUMN=x", count=rows)
        elif pair:
            reason = f"the columns {pair[0]!r} and {pair[1]!r} are kept as attributes"
            remedy = f"If they are the pupil's centre, add --map '{pair[0]}=x' --map '{pair[1]}=y'"
            file.not_imported("point", reason, remedy, count=rows)
        if sizes and columns.has(["x", "x_share"]):
            reason = f"the sizes in {', '.join(sizes)} are kept as attributes, since they may be whole or half axes"
            remedy = f"Say which, as in --map '{sizes[0]}=rx' for a half axis, or =width or =diameter for a whole one"
            file.not_imported("shape", reason, remedy, count=len(self._centres))
