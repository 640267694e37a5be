"""What is unusual about a video, in words."""

from annotator.formats.timestamps import UNITS
from annotator.formats.video_remarks import VideoRemarks
from annotator.wording import counted, listed_numbers

_SQUARE = 0.005  # Encoders round the aspect of a pixel.
_FAR_APART = 2000  # frames between keyframes


def describe_video(remarks: VideoRemarks) -> str | None:
    facts, rate, sentences = remarks.facts, f"{remarks.rate:.4g} frames a second", []
    if remarks.stamps_per_second:
        sentences.append(f"Its times follow the recorder's clock, read as {UNITS[remarks.stamps_per_second]}: {rate}.")
    elif remarks.has_given_times:
        sentences.append(f"Its times are set to {rate}.")
    elif not facts.has_clock:
        sentences.append(f"It has no clock, so its times assume {rate}. Give the true ones with --timestamps or --fps.")
    if facts.is_cut:
        sentences.append(f"It is cut short after frame {remarks.frames - 1}.")
    if remarks.damaged:
        sentences.append(
            f"{counted(len(remarks.damaged), 'frame')} cannot be decoded ({listed_numbers(remarks.damaged)}). "
            "The others keep their numbers, and a trace has valid=0 there."
        )
    if abs(facts.pixel_aspect - 1) > _SQUARE:
        sentences.append(
            f"Its pixels are {facts.pixel_aspect:.3g} times as wide as high. Coordinates count them as stored, "
            "and --mm-per-pixel is a pixel's height."
        )
    if facts.is_interlaced:
        sentences.append(
            "It is interlaced: each frame mixes two moments, which falsifies the size of a moving pupil. "
            "Deinterlace it first, as with `ffmpeg -i IN -vf yadif=1 -c:v ffv1 OUT.mkv`."
        )
    if remarks.keyframe_gap > _FAR_APART:
        sentences.append(
            f"Its keyframes are up to {remarks.keyframe_gap:,} frames apart, so seeking and tracking are slow. "
            "A copy is quicker, as from `ffmpeg -i IN -fps_mode passthrough -crf 12 -g 120 OUT.mkv`."
        )
    return f"{remarks.name}: {' '.join(sentences)}" if sentences else None
