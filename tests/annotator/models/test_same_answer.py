"""A frame gets the same answer in the app and from `predict`."""

import av
import numpy as np
import pytest
from PIL import Image

from ml.synthetic.eyes import clear_eye
from tests.lab import queue, read_rows


def write_tinted_video(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, width=320, height=240, pix_fmt="yuv420p")
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


@pytest.mark.slow
def test_videos_and_stills_in_colour_whatever_their_batch(lab):
    (folder := lab.scratch / "frames").mkdir()
    tinted = [(clear_eye(seed).image[..., None] * [1, 0.8, 0.6]).astype(np.uint8) for seed in range(10)]
    write_tinted_video(folder / "clip.mp4", tinted)
    for number, suffix in enumerate(("jpg", "png", "webp")):
        Image.fromarray(tinted[number]).save(folder / f"still.{suffix}")
    lab.add(folder, "--kind", "eye")
    lab.run("predict", folder, "--output", "out.csv")
    rows = {(row["image"], int(row.get("frame", 0))): row for row in read_rows(lab.root / "out.csv")}
    cards = queue(lab.client(), 20)
    assert len(cards) == len(rows) == 13
    for card in cards:
        row, proposed = rows[card["path"], card["index"]], card["proposal"]["eyes"]["only"]
        assert row["state"] == proposed["pupil"]["state"]
        assert float(row["confidence"]) == pytest.approx(proposed["confidence"], abs=0.0015)
        if ellipse := proposed["pupil"]["ellipse"]:
            shown = [*proposed["pupil"]["centre"], ellipse["rx"], ellipse["ry"]]
            assert [float(row[name]) for name in ("x", "y", "rx", "ry")] == pytest.approx(shown, abs=0.0025)
