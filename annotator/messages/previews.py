"""The preview of an import, as a page shows it."""

from collections import defaultdict
from dataclasses import dataclass, field

from annotator.formats.rows import Row
from annotator.importing.commit import ImportResult
from annotator.importing.preview import Preview, Sample
from annotator.label import Source, frame_title
from annotator.media.drawing import Drawing
from annotator.messages.importing import import_summary, not_imported_line
from annotator.wording import listed
from ml.pupil import Eye

_MOST_LISTED = 200  # names, reasons or faults
_MOST_OF_A_PART = 20


@dataclass(frozen=True)
class NameMeaning:
    name: str
    part: str
    is_guess: bool


@dataclass(frozen=True)
class PreviewedFrame:
    title: str
    captions: list[str]
    whole: Drawing
    near: Drawing | None


@dataclass(frozen=True)
class ShownPreview:
    error: str | None = None  # why the import would be refused
    summary: str = ""
    meanings: list[NameMeaning] = field(default_factory=list)
    not_imported: list[str] = field(default_factory=list)
    frames: list[PreviewedFrame] = field(default_factory=list)


def shown_preview(preview: Preview) -> ShownPreview:
    result = preview.result
    meanings = [NameMeaning(name, part, name in result.guesses) for name, part in result.meanings.items()]
    groups = (not_imported_line(group).removeprefix("Not imported: ") for group in result.not_imported)
    return ShownPreview(
        summary=import_summary(result, is_preview=True).partition("\n")[0],
        meanings=meanings[:_MOST_LISTED],
        not_imported=[*groups, *result.faults][:_MOST_LISTED],
        frames=list(map(_previewed, preview.samples)),
    )


def dry_run_report(result: ImportResult) -> str:
    names = defaultdict(list)
    for name, part in result.meanings.items():
        names[part].append(name)
    meanings = (f"Taken as {part}: {listed(own, _MOST_OF_A_PART)}." for part, own in names.items())
    return "\n".join([import_summary(result, is_preview=True), *meanings])


def _previewed(sample: Sample) -> PreviewedFrame:
    frame = sample.frame
    captions = [_caption(eye, row) for eye, row in frame.rows.items() if not row.label.pupil.is_empty] or ["no label"]
    if subject := frame.subject or frame.attributes.get("subject"):
        captions.append(f"subject {subject}")
    return PreviewedFrame(frame_title(frame.path, frame.index, frame.picture.time), captions, sample.whole, sample.near)


def _caption(eye: Eye, row: Row) -> str:
    pupil = row.label.pupil
    place, extent = pupil.place(), pupil.extent()
    said = (
        "proposal" if row.label.source == Source.PREDICTED else "",
        "" if eye == Eye.ONLY else f"{eye} eye",
        pupil.state,
        f"at ({place.x:.1f}, {place.y:.1f})" if place else "",
        f"{extent.diameter:.1f} px wide" if extent else "",
        *pupil.named_parts(),
    )
    return ", ".join(filter(None, said))
