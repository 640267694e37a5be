"""The bounds that stand now, as data and in words, for exports and the data card."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from decimal import ROUND_CEILING, Decimal
from typing import TYPE_CHECKING

from annotator.db.spot_checks import spot_checks_of
from annotator.db.tables import Dataset
from annotator.errors import NotFoundError
from annotator.wording import counted
from annotator.workspace import Workspace

if TYPE_CHECKING:
    from annotator.labelling.spot_checks.findings import Bound, Findings


def all_findings(workspace: Workspace, dataset: Dataset, paths: Collection[str] | None = None) -> list[Findings]:
    """Return those of the whole dataset's spot check, and then of its videos', or of these videos' alone."""
    with workspace.database.reading() as session:
        checks = spot_checks_of(session, dataset)
    if not checks:
        return []
    from annotator.labelling.spot_checks.findings import Findings  # It loads the models.

    found = []
    for check in (each for each in checks if paths is None or each.path is None or each.path in paths):
        with suppress(NotFoundError):  # Its video is left out, or it has just been started again.
            found.append(Findings.of(workspace, dataset, check))
    return found


def standing_bounds(workspace: Workspace, dataset: Dataset, paths: Collection[str] | None = None) -> list[Bound]:
    """Return the whole dataset's bound, and then its videos', or these videos' alone. None has lapsed."""
    return [bound for findings in all_findings(workspace, dataset, paths) if (bound := findings.bound)]


def describe_bound(bound: Bound, with_path: bool = True) -> str:
    """Say what it covers, what it states and what it rests on."""
    scope = "The whole dataset" if bound.path is None else bound.path if with_path else "One video"
    return f"{scope}: {statement_of(bound)}. {basis_of(bound)}"


def statement_of(bound: Bound) -> str:
    share = f"at most {_rounded_up(bound)}%" if bound.most_wrong else "none"
    proposals = counted(bound.proposals, "unlabelled proposal")
    return f"{share} of the {proposals} are wrong, with {bound.confidence:.0%} confidence"


def basis_of(bound: Bound) -> str:
    sample = f"A spot check begun on {bound.started_at:%Y-%m-%d} drew {counted(bound.checked, 'frame')} at random"
    sentences = [f"{sample}, and found {f'{bound.marked:,}' if bound.marked else 'none'} wrong."]
    if bound.changed:
        sentences.append(f"It counts as wrong {counted(bound.changed, 'proposal')} that changed or came since.")
    if bound.unproposed:
        sentences.append(f"It counts as wrong {counted(bound.unproposed, 'frame')} without a proposal.")
    if bound.not_valid:
        frames = counted(bound.not_valid, "frame")
        sentences.append(f"For {frames} with valid=0 in the trace, it judges that verdict and not the outline.")
    if bound.blind:
        sentences.append(f"It says nothing of {counted(bound.blind, 'frame')} to be labelled blind.")
    return " ".join(sentences)


def _rounded_up(bound: Bound) -> str:
    """Give the percentage to two digits."""
    percent = Decimal(100 * bound.most_wrong) / bound.proposals
    return f"{percent.quantize(Decimal(1).scaleb(min(percent.adjusted() - 1, 0)), ROUND_CEILING):f}"
