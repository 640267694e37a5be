"""What an import did, in words."""

from dataclasses import dataclass, field

from annotator.wording import counted

_MOST_NAMED = 5
_MOST_FAULTS = 50


@dataclass
class ImportResult:
    frames: int = 0
    labels: int = 0
    predictions: int = 0
    new_kind: str | None = None  # if the dataset was made
    known_frames: int = 0
    twins: int = 0
    changed_labels: int = 0
    outdated_labels: int = 0
    attributes: set[str] = field(default_factory=set)
    skipped_files: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)
    chosen_class: str | None = None
    without_image: int = 0

    def text(self, with_faults: bool = True) -> str:
        added = f"Added {counted(self.frames, 'frame')} and {counted(self.labels, 'label')}"
        counts = {
            "Predictions, kept as proposals": self.predictions,
            "Frames that were there already": self.known_frames,
            "New frames whose image the dataset also has under another path": self.twins,
            "Labels that changed, the old ones staying in the history": self.changed_labels,
            "Labels passed over because they have been changed since": self.outdated_labels,
            "Rows whose image is not there, as is usual in their format": self.without_image,
            "Bad files and labels that were skipped": len(self.faults),
        }
        # A table that was not read matters most.
        skipped = sorted(
            self.skipped_files, key=lambda name: not name.lower().endswith((".csv", ".tsv", ".xlsx", ".json", ".xml"))
        )
        names = {
            "Format": sorted(self.formats - {"table"}),
            "Class taken for the pupil": [self.chosen_class] if self.chosen_class else [],
            "Attributes": sorted(self.attributes),
            "Files left out": skipped,
        }
        return " ".join(
            [
                added + (f" to a new dataset of kind {self.new_kind}." if self.new_kind else "."),
                *(f"{note}: {count:,}." for note, count in counts.items() if count),
                *(f"{note}: {_some(listed)}." for note, listed in names.items() if listed),
            ]
        ) + "".join(f"\n{fault}" for fault in self.faults[: _MOST_FAULTS * with_faults])


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
