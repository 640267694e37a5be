"""The format `overlay`: each video with its shapes drawn in, for ordinary players."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

from annotator.exporting.traces.painting import Painter, ShownEye
from annotator.exporting.traces.videos import ExportedVideo, ListedFrame
from annotator.formats.writing import Draft, File
from annotator.media.playable import write_playable
from annotator.media.recordings import open_video
from ml.inference.tracks import proposals_in
from ml.pupil import Array

ABOUT = (
    "VIDEO.overlay.mp4 shows each frame at its own time, with its number from 0 and its seconds at the top.",
    "A label has a solid green line and a + at its centre. A proposal has a dashed orange line and an x. "
    "The foot of the picture says in words which it is, and NOT VALID where the measurement cannot be used. "
    "The frames of a blink say BLINK.",
    "A frame that is left out, filtered out or damaged is black. A small video is enlarged by a whole factor. "
    "The picture is compressed, so look at it but do not measure on it: the formats trace and nwb have the numbers.",
)


def files(video: ExportedVideo, progress: Callable[[float], None]) -> Iterator[File]:
    timeline, draft = video.timeline, Draft(folder=video.contents.workspace.home)
    write_playable(draft.file, _pictures(video, progress), timeline.trace.times, timeline.pixel_aspect)
    yield f"{timeline.path}.overlay.mp4", draft.pieces()


def _pictures(video: ExportedVideo, progress: Callable[[float], None]) -> Iterator[Array]:
    timeline, trace, store = video.timeline, video.timeline.trace, video.contents.workspace.frames
    painter = Painter(*video.size())
    with ExitStack() as opened:
        whole = opened.enter_context(open_video(store, timeline.recording)) if timeline.recording else None

        def pixels(row: int, listed: ListedFrame | None) -> Array | None:
            if timeline.left_out[row]:
                return None
            if whole and (frame := whole.read(row)):
                return frame.pixels()
            return store.pixels(listed.digest, 0) if listed else None

        for part, listed in video.parts():
            for row, proposal in enumerate(proposals_in(trace.track[part], timeline.eyes), part.start):
                progress(row / len(video))
                labels = listed[row].labels if row in listed else {}
                pupils = {eye: each.pupil for eye, each in proposal.items()}
                pupils |= {eye: label.pupil for eye, label in labels.items()}
                eyes = [
                    ShownEye(eye, pupils.get(eye), eye in labels, is_valid)
                    for eye, is_valid in zip(timeline.eyes, trace.valid[row].tolist(), strict=True)
                ]
                title = f"frame {timeline.indices[row]}   {trace.times[row]:.3f} s"
                if (shown := pixels(row, listed.get(row))) is None:
                    yield painter.blank(title, "left out" if timeline.left_out[row] else "damaged")
                else:
                    yield painter.paint(shown, title, eyes, bool(trace.blink[row]))
