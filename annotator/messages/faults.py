"""What `annotator check` has found, in words."""

from annotator.admin.check import Fault, FaultKind

_SENTENCES = {
    FaultKind.DAMAGED_DATABASE: "The database is damaged: {cause}",
    FaultKind.LOST_DATABASE: "There are stored images, but the database has no frames. "
    "It is lost, or the wrong one: restore a backup.",
    FaultKind.BROKEN_REFERENCE: "A row of {tables[0]} names a row of {tables[1]} that is gone.",
    FaultKind.STRAY_FILE: "{file} belongs to no frame. "
    "An import that was killed may have left it, and it can be deleted.",
    FaultKind.MISSING_FILE: "its file {file} is missing. Import it again, or run `annotator restore`.",
    FaultKind.DAMAGED_FILE: "its file {file} is damaged. Import it again, or run `annotator restore`.",
    FaultKind.MISSING_RECORDING: "the recording's file {file} is missing. Import it again, or run `annotator restore`.",
    FaultKind.DAMAGED_RECORDING: "the recording's file {file} is damaged. Import it again, or run `annotator restore`.",
    FaultKind.WRONGLY_LABELLED: "it counts as labelled, but its revisions say otherwise. Save it again.",
    FaultKind.WRONGLY_UNLABELLED: "it counts as unlabelled, but its revisions say otherwise. Save it again.",
    FaultKind.BROKEN_MODEL: "model {model_id} cannot be opened ({cause}). Remove it with `annotator delete-model`.",
    FaultKind.UNFINISHED_ERASURE: "an erasure is unfinished, so files may still hold the subject. "
    "Run `annotator erase SUBJECT --dataset {dataset}` again, or finish it on the page Quality.",
    FaultKind.UNFINISHED_DELETION: "its deletion is unfinished. Run `annotator delete-dataset {dataset}` again.",
    FaultKind.UNFINISHED_PURGE: "a purge is unfinished. Run `annotator purge --dataset {dataset}{options}` again.",
}


def describe_fault(fault: Fault) -> str:
    text = _SENTENCES[fault.kind].format_map(vars(fault))
    if fault.frame:
        path, index = fault.frame
        text = f"{path}, frame {index}: {text}" if index else f"{path}: {text}"
    return f"{fault.dataset}: {text}" if fault.dataset else text
