"""What an import would do, with its labels drawn on a few frames. Nothing is stored."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from annotator.errors import UserError
from annotator.importing.catalog import Catalog, IncomingFrame
from annotator.importing.commit import ImportResult
from annotator.importing.options import Options
from annotator.importing.run import import_paths
from annotator.label import Source
from annotator.media.drawing import Drawing, draw, view_of
from annotator.media.images import read_grey
from annotator.media.recent import RecentFiles
from annotator.media.store import StagingArea
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.geometry.window import Window
from ml.pupil import Array, Kind, Pupil

_SAMPLES = 12
_PIXELS = 256


@dataclass(frozen=True)
class Sample:
    frame: IncomingFrame
    whole: Drawing
    near: Drawing | None  # of its pupils, if it has any


@dataclass(frozen=True)
class Preview:
    result: ImportResult
    samples: list[Sample]


def preview_import(
    workspace: Workspace,
    paths: Sequence[Path],
    name: str,
    options: Options,
    progress: Progress,
    timestamps: Path | None = None,
) -> Preview:
    samples: list[Sample] = []

    def look(catalog: Catalog, staging: StagingArea, kind: Kind) -> None:
        progress("Drawing the labels", 0)
        read = RecentFiles(staging.read)
        for frame in _telling(lambda: (_fitted(staged, kind) for staged in catalog.staged())):
            with suppress(UserError):  # Labels may come alone, for a frame whose stored image is lost.
                samples.append(_sample(frame, read_grey(read(frame.picture.digest), frame.index), kind))

    return Preview(
        import_paths(workspace, paths, name, options, progress, only_look=look, timestamps=timestamps), samples
    )


def _fitted(frame: IncomingFrame, kind: Kind) -> IncomingFrame:
    return frame._replace(rows={}) if frame.misfit(kind) else frame


def _telling(frames: Callable[[], Iterator[IncomingFrame]]) -> list[IncomingFrame]:
    """Choose one of each sort of label, the smallest and the largest pupil, and the rest evenly from those with one."""
    by_sort, sizes, placed, count = defaultdict(list), [], [], 0
    for count, frame in enumerate(frames(), 1):
        pupils = [row.label.pupil for row in frame.rows.values()]
        sort = frozenset((row.label.source == Source.PREDICTED, *_said(row.label.pupil)) for row in frame.rows.values())
        by_sort[sort - {(False, None)}].append(count)
        sizes += [(extent.diameter, count) for pupil in pupils if (extent := pupil.extent())]
        if any(pupil.place() for pupil in pupils):
            placed.append(count)
    sorts = sorted(by_sort.values(), key=len, reverse=True)[: _SAMPLES // 2]
    chosen = {numbers[len(numbers) // 2] for numbers in sorts}
    chosen |= {min(sizes)[1], max(sizes)[1]} if sizes else set()
    for numbers in (placed, range(1, count + 1)):
        others, room = [number for number in numbers if number not in chosen], _SAMPLES - len(chosen)
        chosen |= {others[len(others) * step // room] for step in range(room) if others}
    return [frame for number, frame in enumerate(frames(), 1) if number in chosen]


def _said(pupil: Pupil) -> tuple[str | None, ...]:
    return pupil.state, *pupil.parts()


def _sample(frame: IncomingFrame, pixels: Array, kind: Kind) -> Sample:
    labels = [row.label.pupil.centred() for row in frame.rows.values() if row.label.source != Source.PREDICTED]
    predictions = [row.label.pupil.centred() for row in frame.rows.values() if row.label.source == Source.PREDICTED]
    whole, near = Window.around(pixels), view_of(pixels.shape[1], pixels.shape[0], [*labels, *predictions], kind)
    drawings = {view: draw(pixels, labels, predictions, view, side=_PIXELS) for view in (whole, near)}
    return Sample(frame, drawings[whole], None if near == whole else drawings[near])
