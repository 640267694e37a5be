import time

import pytest
import torch

from ml.training.threads import ThreadTuner


@pytest.mark.parametrize(("seconds_with_threads", "are_kept"), [(0.005, True), (0.3, False)])
def test_threads_are_tried_and_kept_only_if_they_are_faster(seconds_with_threads, are_kept):
    before, counts = torch.get_num_threads(), []
    with ThreadTuner(64) as tuner:  # more than any other tests that run meanwhile can keep busy
        end = time.monotonic() + 1.3
        while time.monotonic() < end:
            counts.append(torch.get_num_threads())
            time.sleep(0.05 if counts[-1] == 1 else seconds_with_threads)
            tuner.after_step()
    assert counts[0] == 1 < max(counts)
    assert (counts[-1] > 1) == are_kept
    assert torch.get_num_threads() == before
