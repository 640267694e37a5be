"""Folds, and the labels that are held out."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.data.splits import assign_folds, cross_validation_folds, hold_out


@given(
    st.dictionaries(
        st.text(max_size=3), st.dictionaries(st.sampled_from("abc"), st.integers(1, 900), min_size=1), min_size=5
    )
)
def test_every_subject_gets_one_fold_and_no_fold_is_empty(strata):
    folds = assign_folds({subject: Counter(counts) for subject, counts in strata.items()}, 5)
    assert folds.keys() == strata.keys()
    assert set(folds.values()) == set(range(5))


def test_a_rare_class_of_label_is_spread_over_the_folds():
    strata = {f"open-{i}": Counter(open=1000 + i) for i in range(20)} | {
        f"rare-{i}": Counter(located=9) for i in range(5)
    }
    folds = assign_folds(strata, 5)
    assert {folds[f"rare-{i}"] for i in range(5)} == set(range(5))


@given(st.lists(st.integers(4, 40), min_size=6, max_size=20))
def test_whole_subjects_are_held_out_where_there_are_several(sizes):
    subjects = [f"s{n}" for n, size in enumerate([*sizes, 20, 20, 20, 20]) for _ in range(size)]
    held, _ = hold_out(subjects, range(len(subjects)))
    assert 0.05 < len(held) / len(subjects) <= 0.35
    assert not {subjects[i] for i in held} & {name for i, name in enumerate(subjects) if i not in held}


@pytest.mark.parametrize("subject", [None, "one"])
def test_otherwise_the_last_frames_are_with_a_gap_before_them(subject):
    held, too_near = hold_out([subject] * 400, range(399, -1, -1))
    assert (held, too_near) == (set(range(60)), set(range(60, 85)))
    assert hold_out([subject] * 4, range(4)) == (set(), set())


@pytest.mark.parametrize("subjects", [[None], list("abc"), list("abcdefgh")])
def test_as_labels_come_in_the_last_model_has_never_seen_those_held_out(subjects):
    rng = np.random.default_rng(0)
    times = rng.permutation(3000)[:400].tolist()
    names, known = [subjects[time * len(subjects) // 3000] for time in times], set()
    for count in range(20, 400, 20):
        held, too_near = hold_out(names[:count], times[:count], known)
        assert held and not {times[i] for i in held} & known
        known = {times[i] for i in set(range(count)) - held - too_near}


@given(st.lists(st.sampled_from([None, *"abcd"]), min_size=5, max_size=90), st.integers(0, 90))
def test_never_fewer_than_five_frames_validate_and_each_model_has_some_to_learn(subjects, known):
    times = range(len(subjects))
    assert len(hold_out(subjects, times, range(known))[0]) >= 5
    folds = cross_validation_folds(subjects, times, range(known))
    unseen = times[known:] if len(times[known:]) >= 5 else times
    assert sorted(index for fold in folds for index in fold) == list(unseen)
    assert all(0 < len(fold) < len(subjects) - 1 for fold in folds)


def test_a_few_frames_are_split_by_subject_or_else_each_subject_by_time():
    assert cross_validation_folds(list("abacbd"), range(6)) == [{0, 2, 3}, {1, 4, 5}]
    assert cross_validation_folds(list("aaaabb"), range(6)) == [{0, 1, 4}, {2, 3, 5}]
    assert cross_validation_folds(list("abcd"), range(4)) == []
