"""The data card's last section: the bounds of the dataset's spot checks.

A snapshot has no proposals, so its stage leaves the section's text among the results. Only the report depends on that.
"""

from pathlib import Path

from annotator.db.datasets import all_datasets
from annotator.durable import write_whole
from annotator.labelling.spot_checks.bounds import describe_bound, standing_bounds
from annotator.workspace import Workspace, report_file, results_folder

_HEADING = "\n\n## Proposals\n\n"


def write_bounds(workspace: Workspace, name: str, is_snapshot_kept: bool) -> None:
    """A snapshot that was not taken from this database keeps the section that its card has."""
    card, file = report_file(workspace.root, name, "md"), _file(workspace.root, name)
    if is_snapshot_kept:
        section = _split(card.read_text("utf-8"))[1] if card.exists() else ""
    else:
        section = _section(workspace, name) or ""
    if section:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, section)
    else:
        file.unlink(missing_ok=True)


def with_written_bounds(root: Path, name: str, card: str) -> str:
    file = _file(root, name)
    return _joined(card, file.read_text("utf-8") if file.exists() else "")


def with_standing_bounds(workspace: Workspace, name: str, card: str) -> str:
    """Return the card with the bounds as they are now, since they may have lapsed after it was made."""
    section = _section(workspace, name)
    return card if section is None else _joined(_split(card)[0], section)


def _section(workspace: Workspace, name: str) -> str | None:
    """The card goes into git, so it names no video. Return None if the database lacks the dataset."""
    with workspace.database.reading() as session:
        dataset = next((each for each in all_datasets(session) if each.name == name), None)
    if not dataset:
        return None
    lines = [f"- {describe_bound(bound, with_path=False)}" for bound in standing_bounds(workspace, dataset)]
    opening = "Proposals are no part of a version. These bounds held for them when this card was made.\n"
    return "\n".join([opening, *lines]) if lines else ""


def _split(card: str) -> tuple[str, str]:
    rest, _, section = card.partition(_HEADING)
    return rest, section.rstrip()


def _joined(card: str, section: str) -> str:
    return f"{card.rstrip()}{_HEADING}{section}" if section else card


def _file(root: Path, name: str) -> Path:
    return results_folder(root, name) / "bounds.md"
