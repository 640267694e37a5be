"""Edits and quality scans, in words."""

from typing import Any

from annotator.curation.edits import EditDescription, EditResult, UndoResult
from annotator.curation.suspects import SuspectScan
from annotator.wording import counted


def describe_edit(description: EditDescription | dict[str, Any] | None) -> str:
    if description is None:
        return "A change from before an erasure."
    edit = EditDescription.model_validate(description)
    frames, value = counted(edit.count, "frame"), edit.value
    name, _, text = map(str.strip, value.partition("="))
    span = " to ".join(f"{time:%Y-%m-%d %H:%M}" for time in edit.span or ())
    return {
        "queue": f"Sent {frames} to the queue.",
        "leave out": f"Left out {frames}.",
        "bring back": f"Brought back {frames}.",
        "subject": f"Gave {frames} the subject {value}." if value else f"Gave {frames} no subject.",
        "attribute": f"Gave {frames} {name}={text}." if text else f"Gave {frames} no {name}.",
        "assign": f"Assigned {frames} to {value or 'nobody'}.",
        "approve": f"Approved the labels of {frames}.",
        "offer": f"Offered a duplicate's label to {counted(edit.count, 'unlabelled frame')}.",
        "take back": f"Took back {value}'s work on {frames}, from {span} UTC.",
    }[edit.action]


def describe_result(result: EditResult | UndoResult) -> str:
    edit = describe_edit(result.description)
    if isinstance(result, EditResult):
        return f"{edit} {counted(result.unchanged, 'other frame')} stayed the same." if result.unchanged else edit
    if result.kept:
        return f"Undone, but for {counted(result.kept, 'frame')} changed again since: {edit}"
    return f"Undone: {edit}"


def describe_judges(scan: SuspectScan) -> str:
    if not scan.frames:
        return "There are no labels to judge."
    if scan.by_starter == scan.frames:
        return "The starter judged the labels. After `dvc repro` the folds' models do, which know this data better."
    others = f", and the starter {scan.by_starter:,} of other subjects" if scan.by_starter else ""
    return f"The folds' models judged the labels{others}."
