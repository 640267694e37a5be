"""An export holds what was selected, and nothing else."""

import io
import unicodedata
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

from annotator.formats import WRITABLE
from tests.erasing import PAGES, add_stack, pages_under
from tests.lab import edit, read_rows


def test_only_the_selected_pages_of_a_file_come_out_in_every_format_and_door(lab):
    add_stack(lab)
    for name in WRITABLE:
        assert pages_under(lab.export("set", "--subject", "s1", "--format", name, "--crops")) == {1, 3}, name
    client = lab.client()
    zipfile.ZipFile(io.BytesIO(client.get("/export.zip?dataset=set&subjects=s2").data)).extractall(lab.scratch / "zip")
    assert pages_under(lab.scratch / "zip") == {0, 2}
    split = lab.export("set", "--split", "50/50")
    assert sorted(sorted(pages_under(split / name)) for name in ("train", "val")) == [[0, 2], [1, 3]]
    assert (lab.export() / "stack.tif").read_bytes() == (lab.scratch / "stack/stack.tif").read_bytes()

    edit(client, "leave out", frames=[2])
    folder = lab.export()
    assert pages_under(folder) == {0, 2, 3}
    with Image.open(folder / "stack.tif") as stack:
        for row in read_rows(folder / "labels.csv"):
            stack.seek(int(row.get("frame", 0)))
            assert np.array_equal(stack, PAGES[int(float(row["x"])) - 10])


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.tif", "I;16B", {}),
        ("a.tif", "F", {"compression": "tiff_lzw"}),
        ("a.tif", "RGB", {"compression": "jpeg"}),
        ("a.tif", "P", {"big_tiff": True}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.png", "L", {}),
    ],
)
def test_the_pages_that_stay_keep_their_very_pixels(lab, name, mode, options):
    first, *rest = (Image.fromarray(page).convert(mode) for page in PAGES)
    first.save(path := lab.scratch / name, save_all=True, append_images=rest, **options)
    lab.add(path)
    edit(lab.client(), "leave out", frames=[2, 3])
    with Image.open(path) as old, Image.open(exported := lab.export() / name) as new:
        before, after = ([np.array(page) for page in ImageSequence.Iterator(each)] for each in (old, new))
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [True, False, False, True]
    assert [page.any() for page in cv2.imreadmulti(exported, flags=cv2.IMREAD_UNCHANGED)[1]] == [1, 0, 0, 1]
    with Image.open(next(lab.export("set", "--format", "labelme", "--filter", "path=a").rglob("*.png"))) as still:
        assert getattr(still, "n_frames", 1) == 1


def test_a_mistyped_subject_or_attribute_is_named_but_an_accent_may_be_typed_either_way(lab, few):
    (few / "labels.csv").write_text("image,subject,gaze\na.png,zoë,up\nb.png,ann,down\nc.png,bob,up", "utf-8")
    lab.add(few)
    mistakes = {
        "the subject 'anne'": ("--subject", "bob", "--subject", "anne"),
        "the subject 'bbo'": ("--filter", "subject=ann&subject=bbo"),
        "the gaze 'dwon'": ("--attribute", "gaze=up", "--attribute", "gaze=dwon"),
        "the attribute 'gase'": ("--filter", "attribute=gase=(none)"),
    }
    for named, options in mistakes.items():
        assert f"No frame has {named}" in lab.run("export", "out", "--dataset", "set", *options, status=1)
    assert "anne" in lab.client().get("/export.zip?dataset=set&subjects=bob%0Aanne").text
    assert [row["image"] for row in lab.rows("set", "--subject", unicodedata.normalize("NFD", "zoë"))] == ["a.png"]


def test_a_file_that_has_lost_pages_is_imported_without_them_and_as_the_same_file(any_lab):
    add_stack(lab := any_lab)
    lab.run("stage", "snapshot", "set")
    some = lab.export("set", "--subject", "s1")
    assert "Added 2 frames" in lab.add(some, dataset="other")
    assert "Added 0 frames" in lab.add(some)
    lab.run("erase", "s2", "--dataset", "set", "--yes")
    assert "Added 2 frames" in add_stack(lab)
    assert pages_under(lab.export()) == {0, 1, 2, 3}
    lab.run("delete-dataset", "other", "--yes")
    lab.run("erase", "s1", "--dataset", "set", "--yes")
    assert pages_under(lab.root) == {0, 2}
    assert "Nothing is wrong" in lab.run("check")
