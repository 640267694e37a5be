"""Imports that can be undone, and what undoing one did, in words."""

from annotator.admin.undo_import import UndoneImport
from annotator.admin.undoing.frames import Fate
from annotator.db.tables import Import
from annotator.wording import counted


def describe_import(record: Import) -> str:
    details = record.details
    added = [counted(details["frames"], "frame"), counted(details["labels"], "label")]
    added += [counted(details["predictions"], "prediction")] if details["predictions"] else []
    is_of_fields = not (details["frames"] or details["labels"] or details["predictions"])
    what = "subjects or attributes" if is_of_fields else f"{', '.join(added[:-1])} and {added[-1]}"
    return f"{what} from {', '.join(record.sources) or 'files'}"


def import_state(record: Import) -> str:
    if record.open_frames:
        return f"undone, but for {counted(record.open_frames, 'frame')} that somebody had open"
    return "undone" if record.undone_at else ""


def describe_undoing(result: UndoneImport) -> str:
    frames = result.frames
    sentences = [f"Undid import {result.number}."]
    counts = {
        "Frames removed, with their labels": frames[Fate.REMOVED],
        "Frames that a snapshot has, which are left out until they are imported again": frames[Fate.LEFT_OUT],
        "Frames that stay, since somebody has worked on them": frames[Fate.WORKED_ON],
        "Frames that stay, since a snapshot has their recording and some of it is in use": frames[Fate.IN_RECORDING],
        "Frames that stay while somebody has them open; undo again later to remove them": frames[Fate.OPEN],
        "Labels that are as before the import, with its own in their history": result.labels,
        "Labels that stand, since somebody has changed or approved them": result.labels_replaced_since,
        "Frames whose subject or attributes are as before": result.fields,
        "Frames whose proposals are as before": result.predictions,
    }
    sentences += [f"{title}: {count:,}." for title, count in counts.items() if count]
    if result.is_dataset_removed:
        sentences.append(f"The dataset {result.dataset}, which it had made, is removed too.")
    elif result.made_dataset and frames.total() == frames[Fate.REMOVED]:
        sentences.append(f"The dataset stays, since it is in use; `annotator delete-dataset {result.dataset}` ends it.")
    if result.models:
        numbers = ", ".join(map(str, result.models))
        sentences.append(f"Models that have learned from its labels, and may be worth deleting: {numbers}.")
    return " ".join(sentences)
