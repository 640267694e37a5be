"""A video's frames as small pictures to play, each with its own shapes. Nothing here reads the whole track."""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from annotator.db.frames import shuffle_key
from annotator.db.tables import Frame, Recording
from annotator.db.tracks import read_mended, read_track
from annotator.errors import UserError
from annotator.labelling.frame_details import FrameDetail, frame_details
from annotator.labelling.opinions import is_blind
from annotator.labelling.watching.videos import WatchedVideo
from annotator.media.recordings import open_video, stored_index
from ml.inference.prediction import pupils_of
from ml.inference.tracks import proposals_in
from ml.pupil import EYES, Array, Eye, Pupil

_LONGEST_SIDE = 960  # pixels
_MOST_IN_COLOUR = 640 * 480  # pixels. Of a larger frame, the colours take too long to work out.
_QUALITY = 88
_WHITE_PERCENTILE = 99  # of a 16-bit frame, whose glints may clip
_LONG_STEP = 32  # frames


@dataclass(frozen=True)
class Picture:
    index: int
    time: float
    jpeg: str | None  # in Base64, or None if the frame is damaged
    stretched: bool  # from more than 8 bits, between its darkest and its brightest
    eyes: dict[Eye, Pupil]
    labelled: bool


def pictures_from(
    video: WatchedVideo, start: int, step: int, count: int, as_shown: Callable[[FrameDetail], FrameDetail]
) -> list[Picture]:
    """Return so many, from that frame on. `as_shown` takes out what the viewer must not see."""
    recording, store = video.recording, video.workspace.frames
    with video.workspace.database.reading() as session:
        indices = video.indices(session, start, step, count)
        if recording and step >= _LONG_STEP:
            indices = _on_keyframes(session, video, recording, indices, step)
        listed = {frame.index: frame for frame in video.listed(session, indices)}
        details = {each.index: as_shown(each) for each in frame_details(session, video.dataset, [*listed.values()])}
        tracked = _tracked(session, video, recording, indices) if recording and indices else {}
    images, pictures = dict(_images(video, sorted(indices), listed)), []
    for index in indices:
        eyes, detail = tracked.get(index, {}), details.get(index)
        if detail.blind if detail else is_blind(video.dataset, shuffle_key(video.path, index)):
            eyes = {}
        if detail:
            if not eyes or listed[index].has_imported_predictions:
                eyes = {eye: proposed.pupil for eye, proposed in detail.proposal.eyes.items()}
            eyes = eyes | {eye: label.pupil for eye, label in detail.labels.items()}
        time = float(stored_index(store, recording).times[index]) if recording else listed[index].time or 0
        jpeg, is_stretched = images.get(index) or (None, False)
        pictures.append(Picture(index, time, jpeg, is_stretched, eyes, bool(detail and detail.labels)))
    return pictures


def _on_keyframes(
    session: Session, video: WatchedVideo, recording: Recording, indices: list[int], step: int
) -> list[int]:
    """Take a keyframe that comes less than a step before, which spares decoding all the frames between."""
    keys = stored_index(video.workspace.frames, recording).keys[:, 0]
    before = keys[(keys.searchsorted(indices, "right") - 1).clip(0)].tolist()
    left_out = {frame.index for frame in video.listed(session, before) if frame.left_out}
    return [
        key if video.unlisted and 0 <= index - key < step and key not in left_out else index
        for index, key in zip(indices, before, strict=True)
    ]


def _tracked(
    session: Session, video: WatchedVideo, recording: Recording, indices: Sequence[int]
) -> dict[int, dict[Eye, Pupil]]:
    eyes, frames = EYES[video.dataset.label_kind], range(min(indices), max(indices) + 1)
    rows = np.array(indices) - frames.start
    own, mended = (
        proposals_in(read(session, recording, len(eyes), frames)[rows], eyes) for read in (read_track, read_mended)
    )
    return {index: pupils_of(first | second) for index, first, second in zip(indices, own, mended, strict=True)}


def _images(
    video: WatchedVideo, indices: Sequence[int], listed: dict[int, Frame]
) -> Iterator[tuple[int, tuple[str, bool]]]:
    """Yield those that can be read."""
    store, recording = video.workspace.frames, video.recording
    if not recording:
        for index in indices:
            with suppress(UserError):
                yield index, _encoded(store.pixels(listed[index].digest, index))
    elif indices:
        is_large = recording.width * recording.height > _MOST_IN_COLOUR
        with open_video(store, recording, near=indices[0]) as reader:
            for frame in reader.frames(indices):
                yield frame.index, _encoded(frame.grey() if is_large else frame.pixels())


def _encoded(pixels: Array) -> tuple[str, bool]:
    """Return the JPEG, and whether its levels were stretched."""
    import cv2  # It is slow to load.

    if (shrink := -(-max(pixels.shape[:2]) // _LONGEST_SIDE)) > 1:  # A whole factor is several times quicker.
        height, width = (max(side // shrink, 1) for side in pixels.shape[:2])
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    if is_deep := pixels.dtype != np.uint8:
        black, white = np.percentile(pixels[::4, ::4], [0, _WHITE_PERCENTILE]).astype(np.float32)
        pixels = ((pixels - black) * (255 / max(white - black, 1))).clip(0, 255).astype(np.uint8)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])
    return base64.b64encode(jpeg.tobytes()).decode(), is_deep
