"""TIFFs as microscopes, cameras and scripts write them."""

import io
import time

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from annotator.db.tables import Frame
from annotator.errors import UserError
from annotator.media.images import page_sizes, read_grey, read_pixels
from annotator.media.pages import gaps_in, only_pages
from tests.lab import read_rows

ROWS, COLUMNS = np.mgrid[:48, :64]
EYE = np.where(np.hypot(COLUMNS - 20, ROWS - 30) < 9, 20, 120 + COLUMNS).astype(np.uint8)
DEEP = EYE.astype(np.uint16) * 200 + 7
COLOURS = np.dstack([EYE, EYE // 2, 255 - EYE])


def tiff(*pages, bigtiff=False, byteorder="<", **options):
    """A page that is smaller than EYE is marked as a thumbnail."""
    with tifffile.TiffWriter(file := io.BytesIO(), bigtiff=bigtiff, byteorder=byteorder) as writer:
        for page in pages:
            writer.write(page, subfiletype=int(page.size < EYE.size), metadata=None, **options)
    return file.getvalue()


@pytest.mark.parametrize("compression", [None, "lzw", "zlib"])
@pytest.mark.parametrize(
    ("stored", "options", "shown"),
    [
        (np.stack([DEEP] * 3), {"photometric": "rgb", "planarconfig": "separate"}, DEEP),
        (np.dstack([DEEP] * 4), {"photometric": "rgb", "byteorder": ">"}, DEEP),
        (np.moveaxis(COLOURS, -1, 0), {"photometric": "rgb", "planarconfig": "separate"}, COLOURS),
        (65535 - DEEP, {"photometric": "miniswhite"}, DEEP),
        (255 - EYE, {"photometric": "miniswhite", "tile": (16, 16)}, EYE),
        (1 - EYE / np.float32(256), {"photometric": "miniswhite"}, EYE / 256),
        (EYE / 256, {}, EYE / 256),
        (DEEP, {"bigtiff": True, "byteorder": ">"}, DEEP),
        (EYE.astype(np.int16) - 100, {"byteorder": ">"}, EYE.astype(int) - 100),
        (EYE > 100, {"bigtiff": True, "byteorder": ">", "photometric": "minisblack"}, (EYE > 100) * 255),
    ],
)
def test_each_layout_gives_the_picture_also_after_other_pages_are_taken_out(stored, options, shown, compression):
    content = tiff(stored[..., ::-1, :] if stored.ndim == 2 else stored, stored, compression=compression, **options)
    assert page_sizes(content) == {0: (64, 48), 1: (64, 48)}
    assert np.array_equal(read_pixels(content, 1), shown)
    assert np.array_equal(read_pixels(rest := only_pages(content, [1]), 1), shown)
    assert gaps_in(rest) == {0}
    assert not read_grey(rest, 0).any()


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_ordinary_pages_have_the_pixels_that_pillow_shows(mode, orientation):
    image = Image.fromarray(COLOURS).convert(mode)
    image.save(file := io.BytesIO(), "TIFF", tiffinfo={274: orientation}, compression="tiff_lzw")
    with Image.open(file) as stored:
        assert np.array_equal(read_grey(file.getvalue()), ImageOps.exif_transpose(stored).convert("L"))


def test_a_file_that_is_cut_anywhere_is_refused():
    content = tiff(EYE, EYE, EYE)
    for end in range(4, len(content), 97):
        with pytest.raises(UserError, match="corrupt or truncated"):
            page_sizes(content[:end])


def test_thumbnails_are_no_frames_and_the_other_pages_keep_their_numbers(lab):
    (folder := lab.scratch / "scope").mkdir()
    small = EYE[::4, ::4]
    files = {"after.tif": (EYE, small), "before.tif": (small, EYE), "stack.tif": (EYE, small, EYE // 2, small)}
    for name, pages in files.items():
        (folder / name).write_bytes(tiff(*pages))
    (folder / "labels.csv").write_text("image,frame,x,y\nstack.tif,1,20,30")
    assert "frame 1, which is a thumbnail" in lab.add(folder, status=1)
    (folder / "labels.csv").write_text("image,frame,x,y\nafter.tif,,20,30\nbefore.tif,,21,30\nstack.tif,2,22,30")
    assert "4 pages" in lab.add(folder)
    found = {(frame.path, frame.index): frame.x for frame in lab.records(Frame)}
    assert found == {("after.tif", 0): 20, ("before.tif", 1): 21, ("stack.tif", 0): None, ("stack.tif", 2): 22}
    assert (lab.export() / "stack.tif").read_bytes() == (folder / "stack.tif").read_bytes()
    for name in ("table", "coco"):
        assert "Added 0 frames and 0 labels" in lab.add(lab.export("set", "--format", name))
    lab.run("predict", folder, "--output", output := lab.scratch / "predicted.csv")
    assert {(row["image"], int(row.get("frame", 0))) for row in read_rows(output)} == found.keys()


def test_the_last_page_of_a_long_stack_is_served_as_quickly_as_a_short_one_s_until_the_file_is_damaged(lab):
    for name, count in (("long", 1500), ("short", 30)):
        tifffile.imwrite(lab.scratch / f"{name}.tif", np.stack([EYE] * (count - 1) + [EYE // 2]))
        lab.add(lab.scratch / f"{name}.tif", "--kind", "eye", "--range", f"{count - 1}-")
    client = lab.client()

    def seconds(frame):
        start = time.process_time()
        assert np.array_equal(read_grey(client.get(f"/api/frames/{frame}/image").data), EYE // 2)
        return time.process_time() - start

    assert min(seconds(1) for _ in range(8)) < 2 * min(seconds(2) for _ in range(8))
    with lab.workspace.frames.path(lab.records(Frame)[0].digest).open("ab") as stored:
        stored.write(b"more")
    assert "missing or damaged" in client.get("/api/frames/1/image").text


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_that_lists_one_page_is_refused_rather_than_cut_to_it(imagej):
    def stack(pages, truncate):
        tifffile.imwrite(file := io.BytesIO(), np.stack([EYE] * pages), imagej=imagej, truncate=truncate)
        return file.getvalue()

    assert [len(page_sizes(stack(pages, False))) for pages in (1, 5)] == [1, 5]
    with pytest.raises(UserError, match="lists only its first page"):
        page_sizes(stack(5, True))


@pytest.mark.parametrize("step", [1, 257])
def test_a_palette_may_have_8_or_16_bits(step):
    colours = np.tile(np.arange(256, dtype=np.uint16) * step, (3, 1))
    assert np.array_equal(read_grey(tiff(EYE, photometric="palette", colormap=colours)), EYE)
