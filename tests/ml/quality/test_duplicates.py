"""Finding frames that look alike."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ml.quality.duplicates import joined, similar_pairs
from ml.quality.embedding import embedding
from ml.synthetic.eyes import clear_eye


@given(st.lists(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=4), max_size=5))
def test_chains_of_links_lead_to_the_lowest_frame(batches):
    expected = list(range(12))
    for _ in range(12):
        for first, second in (link for batch in batches for link in batch):
            expected[first] = expected[second] = min(expected[first], expected[second])
    assert joined(12, (np.array(batch, int).reshape(-1, 2).T for batch in batches)).tolist() == expected


def test_copies_are_found_among_thousands_and_blank_frames_are_no_duplicates():
    frames = [clear_eye(seed).image for seed in range(10)]
    copies = [cv2.resize(frame, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA) * 150.0 + 900 for frame in frames]
    noise = np.random.default_rng(0).random((4000, 20, 20))
    embeddings = np.array(list(map(embedding, [*frames, *copies, *noise, np.ones((9, 9)), np.ones((9, 9))])))
    found = {pair for first, second, _ in similar_pairs(embeddings) for pair in zip(first, second, strict=True)}
    assert found == {(number, number + 10) for number in range(10)}
