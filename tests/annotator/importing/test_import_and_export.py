import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from annotator.db.tables import Dataset, Frame, Revision, StoredPrediction
from annotator.media.images import read_grey
from benchmarks.services import wait_for
from ml.geometry.masks import enclosed_pixels
from tests.lab import queue, read_rows, save_of, send


def zipped(folder, path, top=""):
    with zipfile.ZipFile(path, "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, top + str(file.relative_to(folder)))
    return path


def stored_files(lab):
    return sorted(path for path in lab.workspace.frames.root.rglob("*") if path.is_file())


@pytest.mark.parametrize("source", ["eyes", "faces"])
def test_an_export_is_what_came_in_and_imports_to_the_same_table(any_lab, source, request):
    folder = request.getfixturevalue(source)
    any_lab.add(zipped(folder, any_lab.scratch / "in.zip", "top/"))
    out = any_lab.export()
    assert read_rows(out / "labels.csv") == read_rows(folder / "labels.csv")
    assert all((out / image.relative_to(folder)).read_bytes() == image.read_bytes() for image in folder.rglob("*.png"))
    any_lab.add(out, dataset="again")
    assert (any_lab.export("again") / "labels.csv").read_bytes() == (out / "labels.csv").read_bytes()


def test_importing_again_adds_nothing_and_undoes_no_correction(any_lab, eyes):
    any_lab.add(eyes)
    client = any_lab.client()
    send(client, save_of(client.get("/api/datasets/set/frames/1").json, {"only": {"state": "hidden"}}))
    assert "Added 0 frames and 0 labels" in any_lab.add(eyes)
    assert "Added 0 frames and 0 labels" in any_lab.add(any_lab.export())
    assert len(any_lab.records(Revision)) == 61
    assert any_lab.rows()[0]["state"] == "hidden"


def test_an_old_export_undoes_no_later_correction(lab, few):
    lab.add(few / "a.png")
    client, exports = lab.client(), []
    for x in (10, 33):
        send(client, save_of(client.get("/api/datasets/set/frames/1").json, {"only": {"centre": [x, 5]}}))
        exports.append(lab.export())
    assert "changed since: 1" in lab.add(exports[0])
    assert lab.rows()[0]["x"] == "33.0"


def test_a_row_adds_to_a_label_unless_it_contradicts_it(lab, few):
    def after(table):
        (few / "labels.csv").write_text(table)
        lab.add(few)
        return {name: cell for name, cell in lab.rows()[0].items() if name in ("state", "x", "rx")}

    after("image,x,y,rx,ry\na.png,1,2,3,4")
    assert after("image,state\na.png,open") == {"state": "open", "x": "1.0", "rx": "3.0"}
    assert after("image,x,y\na.png,50,50") == {"state": "open", "x": "50.0"}
    assert after("image,state\na.png,closed") == {"state": "closed"}


def test_frames_only_keeps_subjects_and_a_table_can_follow_alone(lab, eyes):
    lab.add(eyes, "--frames-only")
    assert {name for row in lab.rows() for name in row} == {"image", "subject"}
    assert lab.rows("set", "--labelled-only") == []
    lab.add(shutil.copy(eyes / "labels.csv", lab.scratch))
    assert lab.rows() == read_rows(eyes / "labels.csv")


def test_a_mask_becomes_a_contour_of_the_same_pixels_and_is_no_frame(lab, few):
    mask = np.zeros((240, 320), np.uint8)
    mask[10:20, 30:45] = mask[100, 100] = 255
    mask[14, 35] = 0
    Image.fromarray(mask).save(few / "mask.png")
    (few / "labels.csv").write_text("image,mask\na.png,mask.png\n")
    lab.add(few)
    rows = lab.rows()
    assert [row["image"] for row in rows] == ["a.png", "b.png", "c.png"]
    ys, xs = np.nonzero(mask)
    assert np.array_equal(enclosed_pixels(np.array(rows[0]["contour"].split(), float).reshape(-1, 2)), (ys << 32) + xs)


def test_attributes_and_a_close_ups_side_come_out_again(lab, few):
    (few / "labels.csv").write_text("image,eye,state,Glasses\na.png,Left,open,yes\nb.png,right,,=no\n")
    lab.add(few)
    assert lab.rows()[:2] == [
        {"image": "a.png", "eye": "left", "state": "open", "source": "imported", "Glasses": "yes"},
        {"image": "b.png", "eye": "right", "Glasses": "'=no"},
    ]


def test_predictions_import_as_proposals_and_never_as_labels(any_lab, few):
    (few / "labels.csv").write_text("image,state,x,y,source,confidence\na.png,open,5,6,predicted,0.25\n")
    any_lab.add(few)
    assert "predictions" not in any_lab.add(few)
    (frame,) = [frame for frame in queue(any_lab.client(), 3) if frame["path"] == "a.png"]
    assert frame["proposal"]["eyes"]["only"]["pupil"]["centre"] == [5, 6]
    assert len(any_lab.records(StoredPrediction)) == 3
    assert any_lab.rows() == [{"image": "a.png"}, {"image": "b.png"}, {"image": "c.png"}]


def test_stray_files_are_no_error(lab, few):
    (few / "__MACOSX").mkdir()
    for name in (".DS_Store", "Thumbs.db", "notes.txt", "._a.png", "__MACOSX/a.png"):
        (few / name).write_text("not an image")
    (few / "loop").symlink_to(few)
    assert "Added 3 frames" in lab.add(few)
    (few / "loop").unlink()
    assert "Added 0 frames" in lab.add(zipped(few, lab.scratch / "few.zip"))
    assert "Added 0 frames" in lab.add(zipped(few, lab.scratch / "few.zip", "few/"))


def test_duplicates_stay_two_frames_of_one_stored_file(lab, few):
    shutil.copy(few / "a.png", few / "copy.png")
    lab.add(few)
    assert (len(lab.records(Frame)), len(stored_files(lab))) == (4, 3)


def test_other_bytes_never_replace_a_frame(lab, few):
    lab.add(few / "a.png")
    before = (few / "a.png").read_bytes()
    shutil.copy(few / "b.png", few / "a.png")
    assert "already has another image" in lab.add(few, status=1)
    lab.add(few, "--prefix", "day-2")
    assert (lab.export() / "a.png").read_bytes() == before
    assert [row["image"] for row in lab.rows()] == ["a.png", "day-2/a.png", "day-2/b.png", "day-2/c.png"]


def test_folders_with_the_same_file_names_stay_apart(lab, few):
    lab.add(few, shutil.copytree(few, few.with_name("more")))
    assert [row["image"] for row in lab.rows()][2:4] == ["few/c.png", "more/a.png"]
    assert "Added 0 frames" in lab.add(few)


def test_pages_depth_and_rotation_are_kept(lab, few):
    deep = np.arange(600, dtype=np.uint16).reshape(20, 30) * 100
    Image.fromarray(deep).save(few / "stack.tif", save_all=True, append_images=[Image.fromarray(deep[:5])])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (30, 20)).save(few / "turned.jpg", exif=exif)
    lab.add(few)
    assert [(f.index, f.width, f.height) for f in lab.records(Frame)[3:]] == [(0, 30, 20), (1, 30, 5), (0, 20, 30)]
    assert np.array_equal(read_grey((lab.export() / "stack.tif").read_bytes()), deep)


def damage(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / "a.png").read_bytes()))


def row(text):
    return lambda folder: (folder / "labels.csv").write_text(f"image,x,y,rx,ry,mask\na.png,1,2,3,4\n{text}\n")


def mask_of_classes(folder):
    Image.fromarray(np.resize(np.uint8([0, 170, 255]), (240, 320))).save(folder / "mask.png")
    row("b.png,,,,,mask.png")(folder)


def truncated_jpeg(folder):
    with Image.open(folder / "a.png") as image:
        image.save(folder / "d.jpg")
    (folder / "d.jpg").write_bytes((folder / "d.jpg").read_bytes()[:3000])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (damage("d.png", lambda content: content[: len(content) // 2]), ["d.png", "truncated"]),
        (damage("d.png", lambda content: content[:-40] + b"\0" + content[-39:]), ["d.png", "corrupt"]),
        (damage("d.png", lambda _: b""), ["d.png", "empty"]),
        (damage("d.pgm", lambda _: b"P5 90000 90000 255 "), ["d.pgm", "limit"]),
        (mask_of_classes, ["row 3", "mask.png", "several classes"]),
        (truncated_jpeg, ["d.jpg", "truncated"]),
        (row("gone.png"), ["labels.csv", "row 3", "gone.png", "missing"]),
        (row("b.png,one,2"), ["labels.csv", "row 3", "'one' is not a number"]),
        (row("b.png,1,2,-3,4"), ["labels.csv", "row 3", "rx is -3", "negative"]),
        (row("b.png,9000,2"), ["row 3", "far outside"]),
        (row("b.png,,,,,gone.png"), ["row 3", "gone.png", "no such file"]),
        (row("a.png,5,5"), ["row 3", "row 2 already describes"]),
    ],
)
@pytest.mark.parametrize("as_zip", [False, True])
def test_bad_input_is_named_and_changes_nothing(lab, few, spoil, words, as_zip):
    spoil(few)
    output = lab.add(zipped(few, lab.scratch / "few.zip") if as_zip else few, status=1)
    assert [word for word in words if word not in output] == []
    assert (lab.records(Dataset), stored_files(lab)) == ([], [])


@pytest.mark.parametrize("name", ["../out.png", "/out.png", "a/../../out.png", "..\\out.png", "C:\\out.png"])
def test_a_zip_with_a_path_that_leaves_its_folder_is_refused(lab, few, name):
    with zipfile.ZipFile(zipped(few, lab.scratch / "few.zip"), "a") as archive:
        archive.writestr(name, (few / "a.png").read_bytes())
    assert "leaves its folder" in lab.add(lab.scratch / "few.zip", status=1)
    assert lab.records(Frame) == []


@pytest.mark.parametrize("text", ["Recorded on May 3, 2021", "a.png 50 60"])
def test_what_lies_beside_a_zip_s_only_folder_is_read_or_counted(lab, few, text):
    (few / "Icon\r").touch()
    with zipfile.ZipFile(zipped(few, lab.scratch / "few.zip", "few/"), "a") as archive:
        archive.writestr("centres.txt", text)
        archive.writestr("paper.pdf", "")
    said = lab.add(lab.scratch / "few.zip", "--kind", "eye")
    assert ("1 label" in said and "1 file (paper.pdf)" in said) if ".png" in text else "2 files (centres.txt" in said
    assert "Added 0 frames" in lab.add(few)


def test_files_that_cannot_all_be_frames_are_named(lab, few):
    for name in "ab":
        (few / f"{name}.png").rename(few / f"{name}.gif")
    (few / "c.png").rename(few / ".c.png")
    assert "no labels. a.gif: it is no image" in lab.add(few, status=1)
    for name in ("\u00e9.png", "e\u0301.png"):
        shutil.copy(few / ".c.png", few / name)
    assert "two spellings of one path" in lab.add(few, status=1)


def test_a_truncated_zip_is_named(lab, few):
    path = zipped(few, lab.scratch / "few.zip")
    path.write_bytes(path.read_bytes()[:-500])
    assert "few.zip: the zip is corrupt or truncated" in lab.add(path, status=1)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_import_leaves_the_dataset_as_it_was(lab, few, stop):
    lab.add(few)
    before, files, many = lab.rows(), stored_files(lab), lab.scratch / "many"
    many.mkdir()
    for number in range(1500):
        (many / f"{number}.png").write_bytes((few / "a.png").read_bytes() + str(number).encode())
    with lab.start("import", many, "--dataset", "set", stderr=subprocess.PIPE, text=True) as importing:
        wait_for(lambda: any(lab.workspace.frames.root.glob("incoming/*")))
        importing.send_signal(stop)
        assert "Traceback" not in importing.stderr.read()
    assert importing.returncode != 0
    assert lab.rows() == before
    lab.add(few)
    assert stored_files(lab) == files


def test_an_export_is_complete_or_absent_and_overwrites_nothing(lab, few):
    lab.add(few)
    assert "not empty" in lab.run("export", few, "--dataset", "set", status=1)
    stored_files(lab)[-1].write_bytes(b"rot")
    assert "missing or damaged" in lab.run("export", lab.scratch / "deep/out", "--dataset", "set", status=1)
    assert list((lab.scratch / "deep").iterdir()) == []
    lab.add(few)
    assert len(lab.rows()) == 3


def test_an_export_fills_the_current_folder_if_it_is_empty(lab, few, monkeypatch):
    lab.add(few)
    (lab.scratch / "here").mkdir()
    monkeypatch.chdir(lab.scratch / "here")
    lab.run("export", ".", "--dataset", "set", "--workspace", lab.root)
    assert sorted(path.name for path in Path().iterdir()) == ["README.txt", "a.png", "b.png", "c.png", "labels.csv"]
