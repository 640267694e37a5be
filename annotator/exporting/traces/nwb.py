"""The format `nwb`: each video's trace as a file of Neurodata Without Borders."""

import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import h5py
import numpy as np
from hdmf.common import VectorData
from pynwb import NWBHDF5IO, H5DataIO, NWBFile, TimeSeries
from pynwb.behavior import EyeTracking, PupilTracking, SpatialSeries
from pynwb.epoch import TimeIntervals
from pynwb.file import Subject

from annotator.exporting.traces.readme import PROPOSALS, SIDES, about_video
from annotator.exporting.traces.videos import ExportedVideo
from annotator.formats.timestamps import UNITS
from annotator.formats.writing import Draft, File, class_of
from annotator.models.trace import trace_values
from ml.pupil import Array

_PROGRAM = "pupil-annotator"
_NO_DATE = datetime(1970, 1, 1, tzinfo=UTC)
_ABOUT_START = (
    "The date of the recording is not known. NWB requires a session_start_time, so 1970-01-01 stands for the video's "
    "first frame, from which all times count."
)
_MEANINGS = {
    "pupil_diameter": "The diameter of a circle of the whole pupil's area. NaN where it is not valid.",
    "pupil_area": "The area of the whole pupil, parts under a lid included. NaN where it is not valid.",
    "pupil_diameter_filled": "The diameter, with a straight line across each gap of up to a second.",
    "pupil_position": "The pupil's centre in the camera's image, not a direction of gaze. NaN where it is not valid.",
    "valid": "1 if the frame's measurement can be used, and otherwise 0.",
    "labelled": "1 where a label is given, and 0 where a model's proposal or nothing is.",
    "confidence": "The chance that a person would accept the proposal as it is. NaN where there is no proposal.",
    "frame": "The frame's number in the video, from 0.",
    "recorder_timestamp": "The frame's time on the recorder's own clock, where the video came with one.",
}
_ABOUT_BLINKS = (
    "Stretches in which no pupil can be measured, and an eye is closed at some point. "
    "Each lasts from its first frame's time to that of the frame after its last."
)
ABOUT = (
    "VIDEO.nwb has these series in its processing module behavior, with a sample for every frame. The first three "
    "are under PupilTracking, and the fourth is under EyeTracking. With two eyes, each eye's own begin with left_ or "
    "right_. Sizes and positions are in meters if a scale was given, and otherwise in pixels.",
    "\n".join(f"{name}: {meaning}" for name, meaning in _MEANINGS.items()),
    f"Its table of intervals named blinks has the blinks. {_ABOUT_BLINKS}",
    f"{_ABOUT_START} Of the subject only the name is given. An archive such as DANDI also asks for the species, sex "
    "and age, which you can add with pynwb.",
)
_METERS_PER_MM = 1e-3
_ORIGIN = "The centre of the image's top left pixel is (0, 0). x runs to the right, and y down."


def files(video: ExportedVideo, progress: Callable[[float], None]) -> Iterator[File]:
    progress(0)
    recording, draft = _session(video), Draft(folder=video.contents.workspace.home)
    _add_behaviour(recording, video)
    recording.add_time_intervals(_blinks(video))
    with h5py.File(draft.file, "w") as file, NWBHDF5IO(file=file, mode="w") as io:
        io.write(recording)
    yield f"{video.timeline.path}.nwb", draft.pieces()


def _session(video: ExportedVideo) -> Any:
    subjects, shared = set[str](), None
    for fields in video.fields():
        subjects.update(filter(None, [fields.subject]))
        shared = set(fields.attributes.items()) if shared is None else shared & set(fields.attributes.items())
    attributes = "; ".join(f"{name}={value}" for name, value in sorted(shared or ()))
    notes = [
        PROPOSALS,
        *about_video(video),
        _ABOUT_START,
        SIDES if len(video.timeline.eyes) > 1 else "",
        f"The frames are of several subjects: {', '.join(sorted(subjects))}." if len(subjects) > 1 else "",
        f"The frames' attributes: {attributes}." if attributes else "",
    ]
    return NWBFile(
        session_description=f"The pupil in {video.timeline.path}, of the dataset {video.contents.dataset.name}.",
        identifier=str(uuid.uuid4()),
        session_start_time=_NO_DATE,
        notes="\n\n".join(filter(None, notes)),
        subject=Subject(subject_id=min(subjects)) if len(subjects) == 1 else None,
        was_generated_by=[[_PROGRAM, version(_PROGRAM)]],
    )


def _add_behaviour(recording: Any, video: ExportedVideo) -> None:
    timeline, trace = video.timeline, video.timeline.trace
    module = recording.create_processing_module("behavior", "The pupil's size and place on each frame of a video.")
    sizes, places = module.add(PupilTracking()), module.add(EyeTracking())
    frames = _series("frame", "frame", timeline.indices.astype(np.int32), "n/a", _compressed(trace.times))
    module.add(frames)  # The other series link to its times.
    if timeline.stamps is not None:
        name = "recorder_timestamp"
        module.add(_series(name, name, timeline.stamps, _clock_unit(timeline.stamps, trace.times), frames))
    unit, area_unit = ("meters", "square meters") if video.scale.mm_per_pixel else ("pixels", "square pixels")
    measured = _measurements(video)
    for column, eye in enumerate(timeline.eyes):

        def series(name: str, values: Array, unit: str, **more: Any) -> Any:
            return _series(class_of(eye, name), name, values[:, column], unit, frames, **more)  # noqa: B023

        for name in ("pupil_diameter", "pupil_area", "pupil_diameter_filled"):
            sizes.add_timeseries(series(name, measured[name], area_unit if name == "pupil_area" else unit))
        position = measured["pupil_position"]
        places.add_spatial_series(series("pupil_position", position, unit, kind=SpatialSeries, reference_frame=_ORIGIN))
        module.add(series("valid", trace.valid.astype(np.uint8), "n/a"))
        module.add(series("labelled", trace.labelled.astype(np.uint8), "n/a"))
        module.add(series("confidence", trace.track["confidence"], "n/a"))


def _measurements(video: ExportedVideo) -> dict[str, Array]:
    """Return them for each frame and eye, in meters if there is a scale."""
    trace, (mm_per_pixel, aspect) = video.timeline.trace, video.scale
    across, down = np.array([aspect, 1]) * mm_per_pixel * _METERS_PER_MM if mm_per_pixel else (1, 1)
    values = trace_values(trace, None, video.scale, slice(None))
    centres = np.stack([trace.track["x"] * across, trace.track["y"] * down], axis=-1)
    filled = np.where(video.is_blank[:, None], np.nan, values["diameter_filled"])
    measured = {
        "pupil_diameter": values["diameter"] * np.sqrt(across * down),
        "pupil_area": values["area"] * across * down,
        "pupil_diameter_filled": filled * np.sqrt(across * down),
        "pupil_position": np.where(trace.valid[..., None], centres, np.nan),
    }
    return {name: each.astype(np.float32) for name, each in measured.items()}


def _series(name: str, meaning: str, values: Array, unit: str, times: Any, kind: Any = TimeSeries, **more: Any) -> Any:
    return kind(
        name=name, description=_MEANINGS[meaning], data=_compressed(values), unit=unit, timestamps=times, **more
    )


def _compressed(values: Array) -> Any:
    return H5DataIO(np.ascontiguousarray(values), compression="gzip", shuffle=True)


def _clock_unit(stamps: Array, times: Array) -> str:
    per_second = (stamps[-1] - stamps[0]) / times[-1] if times[-1] else 1
    return UNITS[min(UNITS, key=lambda count: abs(np.log(per_second / count)))]


def _blinks(video: ExportedVideo) -> Any:
    blinks = video.blinks
    columns = {
        "start_time": ("Its first frame's time, in seconds.", blinks.onsets),
        "stop_time": ("The time of the frame after its last, in seconds.", blinks.ends),
        "onset_frame": ("Its first frame's number, from 0.", video.timeline.indices[blinks.rows]),
        "duration_frames": ("The number of its frames.", blinks.frames),
    }
    vectors = [VectorData(name=name, description=meaning, data=values) for name, (meaning, values) in columns.items()]
    return TimeIntervals(name="blinks", description=_ABOUT_BLINKS, columns=vectors, id=np.arange(len(blinks.rows)))
