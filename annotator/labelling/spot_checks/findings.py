"""What a spot check's sheets say of the proposals as they are now."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
from sqlalchemy import select

from annotator.db.spot_checks import sheets_of
from annotator.db.tables import CheckedSheet, Dataset, SpotCheck
from annotator.errors import NotFoundError
from annotator.labelling.spot_checks.population import Population, Unlabelled, read_unlabelled
from annotator.workspace import Workspace
from ml.pupil import Array
from ml.quality.bounds import CONFIDENCE, RandomSample

SHEET_EYES = 50


@dataclass(frozen=True)
class Bound:
    path: str | None  # of the video; None for the whole dataset
    proposals: int  # the frames that have no label
    most_wrong: int  # of those
    checked: int  # frames that a person has looked at
    marked: int  # wrong, of those
    changed: int  # since the check began, new frames included. These and the next count as wrong.
    unproposed: int
    blind: int  # frames that it does not speak of
    not_valid: int  # frames that are right if their pupil cannot be measured, whatever their outline
    started_at: datetime
    confidence: float = CONFIDENCE

    @property
    def share(self) -> float:
        return self.most_wrong / self.proposals


class Findings:
    """A draw is a frame's place in the check's random order. It is `intact` while its proposal stands as it was.

    Only intact draws are shown. The others have a label by now, or are counted as wrong outright, so the sample takes
    them for right. One that was passed over and is intact again, as after an undo, counts as wrong in the sample.
    """

    def __init__(self, check: SpotCheck, then: Population, sheets: Sequence[CheckedSheet], now: Unlabelled) -> None:
        self.check, self.sheets, self.now = check, sheets, now
        order = np.random.RandomState(check.seed).permutation(len(then))  # the generator that NumPy never changes
        unchanged, is_proposed = then.unchanged_in(now.population), then.is_proposed
        self.keys, self.intact = then.keys[order], (unchanged & is_proposed)[order]
        self.changed = len(now.population) - int(unchanged.sum())
        self.unproposed = int((unchanged & ~is_proposed).sum())
        drawn, shown, marked = 0, np.zeros(len(then), bool), np.zeros(len(then), bool)
        for sheet in sheets:
            if sheet.start <= drawn:  # After an undo, other people's later sheets wait for the gap to be filled.
                drawn = max(drawn, sheet.stop)
                shown[sheet.right + sheet.wrong], marked[sheet.wrong] = True, True
        wrong = (marked | (self.intact & ~shown))[:drawn]
        self.checked, self.marked = int(shown.sum()), int(marked.sum())
        self.to_correct: Array = self.keys[:drawn][wrong & self.intact[:drawn]]
        self.sample = RandomSample(len(then), drawn, int(wrong.sum()), check.attempt)
        self._most_wrong_then = self.sample.most_wrong()

    @classmethod
    def of(cls, workspace: Workspace, dataset: Dataset, check: SpotCheck) -> Self:
        now = read_unlabelled(workspace, dataset, check.path)
        with workspace.database.reading() as session:
            if not (stored := session.scalar(select(SpotCheck.proposals).where(SpotCheck.id == check.id))):
                raise NotFoundError("That spot check has ended. Reload the page.")
            return cls(check, Population.unpacked(stored), sheets_of(session, check), now)

    @property
    def has_lapsed(self) -> bool:
        """Whether the proposals that have changed outweigh the bound on the others."""
        return self.changed > self._most_wrong_then

    @property
    def bound(self) -> Bound | None:
        proposals = len(self.now.population)
        if self.has_lapsed or not (self.checked and proposals):
            return None
        gone = self.sample.wrong - len(self.to_correct)
        most_wrong = min(self._most_wrong_then - gone + self.changed + self.unproposed, proposals)
        counts = self.checked, self.marked, self.changed, self.unproposed, self.now.blind, self.now.not_valid
        return Bound(self.check.path, proposals, most_wrong, *counts, self.check.created_at)

    def frames_to_check(self, share: float) -> int | None:
        """Count the frames that this bound still takes, if they are right and the marked ones get corrected.

        Return None if it is out of this check's reach.
        """
        if (bound := self.bound) and bound.share <= share:
            return 0
        allowed = math.floor(share * (len(self.now.population) - len(self.to_correct))) - self.changed - self.unproposed
        needed = None if self.has_lapsed else self.sample.draws_needed(allowed + self.sample.wrong)
        if needed is None or not (bound or self.intact.any()):
            return None
        return max(int(self.intact[self.sample.drawn : needed].sum()), 0 if bound else 1)

    def next_sheets(self, count: int) -> list[tuple[range, list[int]]]:
        """Return the draws that each covers, and those of them to show."""
        start, size, sheets = self.sample.drawn, SHEET_EYES // self.now.population.states.shape[1], []
        draws = start + np.flatnonzero(self.intact[start:])
        for first in range(0, min(count * size, len(draws)), size):
            stop = int(draws[first + size]) if first + size < len(draws) else len(self.keys)
            sheets.append((range(start, stop), draws[first : first + size].tolist()))
            start = stop
        return sheets
