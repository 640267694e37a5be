"""What an import did, in words."""

from annotator.formats.not_imported import Group
from annotator.importing.commit import ImportResult
from annotator.wording import counted

_MOST_NAMED = 5
_MOST_FAULTS = 50
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".xml")  # Of the files that were not read, these matter most.


def import_summary(result: ImportResult) -> str:
    dataset = f" to a new dataset of kind {result.new_kind}" if result.new_kind else ""
    sentences = [f"Added {counted(result.frames, 'frame')} and {counted(result.labels, 'label')}{dataset}."]
    if result.has_new_regions:
        sentences.append("It has the regions of the export.")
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
        "Rows whose image is not there, as is usual in their format": result.without_image,
        "Bad files and labels that were skipped": len(result.faults),
    }
    sentences += [f"{title}: {count:,}." for title, count in counts.items() if count]
    lists = {
        "Format": sorted(result.formats - {"table"}),
        "Class taken for the pupil": [result.chosen_class] if result.chosen_class else [],
        "Attributes": sorted(result.attributes),
        "Files left out": sorted(result.unused_files, key=lambda name: not name.lower().endswith(_TABLE_SUFFIXES)),
    }
    for title, names in lists.items():
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        if names:
            sentences.append(f"{title}: {', '.join(names[:_MOST_NAMED])}{more}.")
    return "\n".join([" ".join(sentences), *map(not_imported_line, result.not_imported)])


def not_imported_line(group: Group) -> str:
    place = group.place if group.count == 1 else f"the first at {group.place}"
    return f"Not imported: {counted(group.count, group.what)} ({place}): {group.reason}. {group.remedy.rstrip('.')}."


def import_report(result: ImportResult) -> str:
    """Return the summary, and a line for each of the first faults."""
    return "\n".join([import_summary(result), *result.faults[:_MOST_FAULTS]])
