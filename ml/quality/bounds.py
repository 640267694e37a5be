"""An upper bound on how many of a finite population are wrong, from a random sample that may be stopped at any time.

The chance of error is divided among the attempts at a sample, and within each among the counts of wrong ones that it
may come to hold. With k found, the bound is the exact hypergeometric one at k's part of that chance. It can only fail
if the next wrong one comes unusually late, which is one event however often the bound is looked at. So the chance that
any bound of any attempt ever fails is at most the sum of the parts.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

CONFIDENCE = 0.95
_FIRST_ATTEMPT = 0.8  # of the chance of error


@dataclass(frozen=True)
class RandomSample:
    """The first `drawn` of a population in random order."""

    population: int
    drawn: int
    wrong: int  # among those drawn
    attempt: int = 1

    def most_wrong(self) -> int:
        """Return the most that can be wrong in the whole population, the sample included."""
        possible = range(self.wrong, self.wrong + self.population - self.drawn + 1)
        return possible[bisect_left(possible, True, key=self._rules_out) - 1]

    def draws_needed(self, most_wrong: int) -> int | None:
        """Return how large the sample must grow for this bound, if no more are wrong. None if too many are already."""
        if most_wrong < self.wrong:
            return None
        sizes = range(self.drawn, self.population + 1)
        return sizes[bisect_left(sizes, True, key=lambda size: replace(self, drawn=size)._rules_out(most_wrong + 1))]

    def _rules_out(self, total: int) -> bool:
        """Tell whether a population with so many wrong would seldom give a sample with so few."""
        right, ways = self.population - total, _log_choose(self.population, self.drawn)
        counts = range(max(0, self.drawn - right), min(self.wrong, total) + 1)
        chance = sum(math.exp(_log_choose(total, n) + _log_choose(right, self.drawn - n) - ways) for n in counts)
        return chance <= _allowed_chance(self.attempt, self.wrong)


def _allowed_chance(attempt: int, wrong: int) -> float:
    """The terms 1 / (n (n + 1)) add up to 1."""
    of_attempt = _FIRST_ATTEMPT if attempt == 1 else (1 - _FIRST_ATTEMPT) / ((attempt - 1) * attempt)
    return (1 - CONFIDENCE) * of_attempt / ((wrong + 1) * (wrong + 2))


def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)
