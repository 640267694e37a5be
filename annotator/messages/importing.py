"""What an import did, in words."""

from collections import defaultdict
from collections.abc import Mapping

from annotator.formats.not_imported import Group
from annotator.importing.commit import ImportResult
from annotator.messages.videos import describe_video
from annotator.wording import counted, listed

_MOST_NAMED = 5
_MOST_FAULTS = 50
_MOST_REASONS = 30


def import_summary(result: ImportResult, is_preview: bool = False) -> str:
    dataset = f" to a new dataset of kind {result.new_kind}" if result.new_kind else ""
    verb = "Would add" if is_preview else "Added"
    sentences = [f"{verb} {counted(result.frames, 'frame')} and {counted(result.labels, 'label')}{dataset}."]
    if result.has_new_regions:
        sentences.append("It has the regions of the export.")
    for folder in result.kept_folders:
        sentences.append(f"The dataset has other images of the same names, so these have {folder}/ in front.")
    counts = {
        "Predictions, kept as proposals": result.predictions,
        "Frames that were there already": result.known_frames,
        "Frames whose subject changed": result.changed_subjects,
        "Frames whose attributes changed": result.changed_attributes,
        "Frames that keep a corrected subject or attribute, where the import has the old one": result.kept_corrections,
        "Frames that keep their own subject, which can be changed in the grid": result.kept_subjects,
        "New frames whose image the dataset also has under another path": result.duplicates,
        "Labels that changed, the old ones staying in the history": result.changed_labels,
        "Labels passed over because they have been changed since": result.outdated_labels,
        "Bad files and labels that were skipped": len(result.faults),
    }
    sentences += [f"{title}: {count:,}." for title, count in counts.items() if count]
    lists = {
        "Format": sorted(result.formats - {"table"}),
        "Class taken for the pupil": [result.chosen_class] if result.chosen_class else [],
        "Attributes": sorted(result.attributes),
    }
    sentences += [f"{title}: {listed(names, _MOST_NAMED)}." for title, names in lists.items() if names]
    guesses = [_guess_line(result.guesses)] if result.guesses else []
    groups = list(result.not_imported)
    videos = list(filter(None, map(describe_video, result.videos)))
    videos[_MOST_REASONS:] = (
        [f"More videos with such remarks: {len(rest):,}."] if (rest := videos[_MOST_REASONS:]) else []
    )
    lines = [" ".join(sentences), *videos, *guesses, *map(not_imported_line, groups[:_MOST_REASONS])]
    if others := sum(group.count for group in groups[_MOST_REASONS:]):
        lines.append(f"Not imported for other reasons: {others:,}. Mend the above, and import again to see them.")
    return "\n".join(lines)


def not_imported_line(group: Group) -> str:
    if group.files:
        place = ", ".join(group.files) + (" and others" if group.count > len(group.files) else "")
    else:
        place = group.place if group.count == 1 else f"the first at {group.place}"
    return f"Not imported: {counted(group.count, group.what)} ({place}): {group.reason}. {group.remedy.rstrip('.')}."


def _guess_line(guesses: Mapping[str, str]) -> str:
    names = defaultdict(list)
    for name, part in guesses.items():
        names[part].append(name)
    parts = "; ".join(f"{listed(own, _MOST_NAMED)} as {part}" for part, own in names.items())
    return f"Guessed: {parts}. If that is wrong, say what is right with --map NAME=PART."


def import_report(result: ImportResult) -> str:
    """Return the summary, and a line for each of the first faults."""
    return "\n".join([import_summary(result), *result.faults[:_MOST_FAULTS]])
