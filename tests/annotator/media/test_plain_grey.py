"""The direct way to a frame's grey gives what Pillow does, and leaves to it what it cannot."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from annotator.errors import UserError
from annotator.media.images import read_grey
from ml.synthetic.eyes import clear_eye


def encoded(format_name, mode, orientation=None):
    options = {}
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    Image.fromarray(clear_eye(0, 80, 60).image).convert(mode).save(file := io.BytesIO(), format_name, **options)
    return file.getvalue()


@pytest.mark.parametrize(("format_name", "mode"), [("PNG", "L"), ("PNG", "1"), ("JPEG", "L"), ("JPEG", "RGB")])
def test_a_frame_has_pillows_grey_upright_and_whole_or_not_at_all(format_name, mode):
    content = encoded(format_name, mode)
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("L"))
    assert np.array_equal(read_grey(content), expected)
    assert np.array_equal(read_grey(encoded(format_name, mode, orientation=6)), np.rot90(expected, -1))
    with pytest.raises(UserError, match="corrupt or truncated"):
        read_grey(content[: len(content) * 9 // 10])
