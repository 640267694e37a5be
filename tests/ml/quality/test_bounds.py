"""The bound on a population's wrong members."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import hypergeom

from ml.quality.bounds import RandomSample

SHEET = 50


@pytest.mark.parametrize(("population", "drawn", "wrong"), [(410_000, 400, 0), (3000, 700, 2), (60, 50, 7), (9, 0, 0)])
def test_it_is_the_largest_count_that_the_exact_test_leaves(population, drawn, wrong):
    most, level = RandomSample(population, drawn, wrong).most_wrong(), 0.04 / ((wrong + 1) * (wrong + 2))
    assert hypergeom.cdf(wrong, population, most, drawn) > level
    assert most == population or hypergeom.cdf(wrong, population, most + 1, drawn) <= level


def test_looking_at_all_leaves_no_doubt():
    assert RandomSample(80, 80, 3).most_wrong() == 3
    assert RandomSample(80, 10, 3).draws_needed(3) == 80
    assert RandomSample(80, 10, 3).draws_needed(2) is None


def test_one_in_a_hundred_takes_eight_sheets_and_more_after_starting_again():
    needed = RandomSample(410_000, 0, 0).draws_needed(4100)
    assert 350 < needed <= 400
    assert RandomSample(410_000, needed, 0).most_wrong() <= 4100 < RandomSample(410_000, needed - 1, 0).most_wrong()
    assert needed < RandomSample(410_000, 0, 0, attempt=2).draws_needed(4100) <= 600


@pytest.mark.parametrize(("population", "allowed"), [(410_000, 4100), (3000, 30), (20_000, 1000)])
@pytest.mark.parametrize("patience", [0, 3, 1000])
def test_it_holds_for_one_who_stops_when_satisfied_and_starts_again_after_bad_luck(population, allowed, patience):
    """One more is wrong than is allowed, so every check that ends satisfied has failed."""
    random, sizes = np.random.default_rng(0), range(SHEET, 3001, SHEET)

    @cache
    def is_satisfied(drawn, wrong, attempt):
        return RandomSample(population, drawn, wrong, attempt).draws_needed(allowed) == drawn

    def fails(attempt):
        wrong = 0
        for drawn in sizes:
            left = allowed + 1 - wrong
            wrong += int(random.hypergeometric(left, population - drawn + SHEET - left, SHEET))
            if wrong > min(patience, 20):
                return False
            if is_satisfied(drawn, wrong, attempt):
                return True
        return False

    failures = sum(any(map(fails, range(1, 6))) for _ in range(1000))
    assert 0 < failures <= 50
