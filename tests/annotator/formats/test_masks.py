"""Images with masks, as labs lay them out."""

import io
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from annotator.errors import UserError
from annotator.formats.archives import open_archive
from annotator.formats.mask_classes import outline_in
from annotator.formats.mask_layout import layout_of
from ml.geometry.masks import filled
from ml.pupil import Polygon
from tests.lab import numbers_in
from tests.videos import write_video

WIDTH, HEIGHT = 160, 120
YS, XS = np.mgrid[:HEIGHT, :WIDTH]


def disc(x=70, y=55, radius=14):
    return np.hypot(XS - x, YS - y) <= radius


def painted(*layers, background=0):
    """Takes pairs of pixels and their grey or colour."""
    pixels = np.zeros((HEIGHT, WIDTH, *np.shape(background)), np.uint8) + np.uint8(background)
    for where, value in layers:
        pixels[where] = value
    return pixels


def frame(x=70):
    eye = painted((disc(x, radius=28), 120), (disc(x), 20), background=190)
    return eye + np.random.default_rng(x).integers(0, 12, eye.shape, np.uint8)


def mask(x=70):
    return painted((disc(x), 255))


def soft_disc():
    return np.rint(255 * np.clip(14.5 - np.hypot(XS - 70, YS - 55), 0, 1)).astype(np.uint8)


def classes(x=70, values=(1, 2, 3), background=0):
    layers = zip((disc(x, radius=45), disc(x, radius=28), disc(x)), values, strict=True)
    return painted(*layers, background=background)


def encoded(picture, suffix=".png"):
    file = io.BytesIO()
    if suffix == ".npy":
        np.save(file, picture)
    else:
        image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        image.save(file, Image.registered_extensions()[suffix])
    return file.getvalue()


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else encoded(content, path.suffix))
    return folder


def circles(lab, dataset="set"):
    """Return each row's image, with the centre and radius of its outline."""
    found = []
    for row in lab.rows(dataset):
        circle = Polygon.from_numbers(numbers_in(row["contour"])).circle() if "contour" in row else None
        found.append((row["image"], circle and (round(circle.cx), round(circle.cy), round(circle.rx))))
    return sorted(found, key=lambda pair: pair[0])


def pairs_in(folder):
    with open_archive(folder) as archive:
        return layout_of(archive).images


@pytest.mark.parametrize(
    ("image", "its_mask"),
    [
        ("images/{set}{n}.png", "masks/{set}{n}.png"),
        ("{set}/img/{n}.jpg", "{set}/gt/{n}.png"),
        ("frames/{set}/{n}.png", "labels/{set}/{n}.npy"),
        ("images_{set}/{n}.png", "masks_{set}/{n}.png"),
        ("{set}/{n}.png", "{set}annot/{n}.png"),
        ("fullFrames/{set}-{n}.jpg", "annotation/png/{set}-{n}.png"),
        ("{set}/fotos/{n}.png", "{set}/umrisse/{n}.png"),
        ("{set}/images/img_{n:02}.png", "{set}/masks/mask_{n}.png"),
        ("{set}/X/{n}.png", "{set}/Y/{n}.png"),
        ("{set}/{n}.jpg", "{set}/{n}.png"),
        ("{set}/13_Left_{n}.png", "{set}/13_Left_{n}m.png"),
        ("{set}{n}.png", "{set}{n}_mask.png"),
        ("{set}/{n}.png", "{set}/m_{n}.png"),
        ("{set}/img_{n}.png", "{set}/seg_{n}.png"),
        ("{set}/{n}_a.png", "{set}/{n}_b.png"),
        ("images/{set}{n}.jpg", "masks/{set}{n}.jpg.png"),
        ("images/{set}/{set}{n}.png", "masks/{set}{n}_mask_1.png"),
        ("{set}/S{n}L01.jpg", "{set}/gt/OperatorA_S{n}L01.tiff"),
        ("{set}/type_img_frame_{n}.png", "{set}/type_maskWithSkin_frame_{n}.png"),
        ("{set}/imagesTr/eye_{n}_0000.png", "{set}/labelsTr/eye_{n}.png"),
        ("{set}/eye{n}.png", "{set}/PixelLabelData/Label_2_eye{n}.png"),
        ("{set}{n}_json/img.png", "{set}{n}_json/label.png"),
    ],
)
def test_each_mask_finds_its_own_image(tmp_path, image, its_mask):
    names = [{"set": split, "n": number} for split in ("train", "val") for number in (1, 2, 12)]
    pairs = {its_mask.format(**name): image.format(**name) for name in names}
    write(tmp_path, dict.fromkeys(pairs, mask()) | dict.fromkeys(pairs.values(), frame()))
    assert pairs_in(tmp_path) == pairs

    (tmp_path / pairs[lost := its_mask.format(set="val", n=1)]).unlink()
    assert pairs_in(tmp_path) == pairs | {lost: None}


def test_the_masks_of_a_missing_subject_go_to_no_other(tmp_path):
    files = {"images/bo/1.png": frame(), "masks/bo/1.png": mask(), "masks/cy/1.png": mask(), "masks/7/1.png": mask()}
    assert [image for image in pairs_in(write(tmp_path, files)).values() if image] == ["images/bo/1.png"]


def test_a_photograph_among_the_masks_is_no_rival_to_the_image(tmp_path):
    files = {"img/1.png": frame(), "masks_machine/1.png": mask(), "masks_human/1.png": np.hstack([frame()] * 2)}
    assert pairs_in(write(tmp_path, files)) == {"masks_machine/1.png": "img/1.png"}


@pytest.mark.parametrize("step", [1, -1])
def test_masks_that_count_from_another_number_than_their_images_are_refused(lab, step):
    files = {f"images/{n}.png": frame() for n in (1, 2, 3)} | {f"masks/{n + step}.png": mask() for n in (1, 2, 3)}
    folder = write(lab.scratch / "set", files)
    assert "may belong to its neighbour" in lab.add(folder, status=1)
    (folder / f"masks/{2 + 2 * step}.png").unlink()
    assert "3 frames and 2 labels" in lab.add(folder)


DRAWN, BLACK = painted((disc(radius=28), 120), (disc(), 20), background=190), painted()


@pytest.mark.parametrize(
    "files",
    [
        {"images/1.png": frame(), "labels/1.png": frame(60)},
        {"no_mask/1.png": frame(), "mask/1.png": frame(60), "plain/1.png": frame(50)},
        {"1.png": frame(), "1m.png": frame(60)},
        {"s1/1.png": frame(), "s2/1.png": DRAWN, "s3/1.png": BLACK, "s3/2.png": BLACK},
        {"s1/1.png": frame(), "s2/1.png": frame(60) // 32},
        {"segmentation/1.png": DRAWN, "segmentation/2.png": DRAWN},
        {"s1/1.png": mask(), "s2/1.png": mask(60)},
        {"1.png": frame(), "plots/a.png": 255 - soft_disc(), "plots/b.png": 255 - soft_disc()},
        {"1.png": frame(), "1_timestamps.npy": np.arange(9.0)},
    ],
)
def test_frames_are_not_taken_for_masks(tmp_path, files):
    assert pairs_in(write(tmp_path, files)) == {}


def in_palette(pixels, colours):
    image = Image.fromarray(pixels)
    image.putpalette(colours)
    return image


@pytest.mark.parametrize(
    ("picture", "suffix"),
    [
        (mask(), ".png"),
        (mask() // 255, ".png"),
        (disc(), ".png"),
        (255 - mask(), ".bmp"),
        (mask().astype(np.uint16) * 257, ".tif"),
        (soft_disc(), ".png"),
        (mask(), ".jpg"),
        (255 - mask(), ".jpg"),
        (painted((disc(), (250, 0, 0)), background=(0, 0, 0)), ".jpg"),
        (painted((disc(), (253, 231, 36)), background=(68, 1, 84)), ".png"),
        (painted((disc(), (0, 0, 0, 255)), background=(0, 0, 0, 0)), ".png"),
        (painted((disc(), (255, 0, 0, 128)), background=(255, 255, 255, 0)), ".png"),
        (in_palette(mask() // 255, [0] * 6), ".png"),
        (disc(), ".npy"),
        (soft_disc()[None] / 255, ".npy"),
    ],
)
def test_a_mask_of_two_values_reads_alike_however_it_was_saved(picture, suffix):
    circle = outline_in(encoded(picture, suffix), f"a{suffix}", WIDTH, HEIGHT).circle()
    assert circle.numbers()[:3] == pytest.approx((70, 55, 14), abs=0.15)


@given(st.lists(st.tuples(st.integers(5, 150), st.integers(5, 110), st.integers(0, 25)), min_size=1, max_size=4))
def test_an_outline_fills_the_very_pixels_of_its_mask(discs):
    pixels = np.logical_xor.reduce([disc(*numbers) for numbers in discs])
    outline = outline_in(encoded(pixels), "a.png", WIDTH, HEIGHT)
    assert np.array_equal(filled(outline.points, WIDTH, HEIGHT), pixels) if pixels.any() else outline is None


def test_an_array_is_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(UserError, match="no NumPy array of numbers"):
        outline_in(encoded(np.array([[Trap()]]), ".npy"), "a.npy", 1, 1)
    assert not (tmp_path / "ran").exists()


RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
COLOURED = classes(values=(BLUE, GREEN, RED), background=(0, 0, 0))
LEGEND = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nsclera:0,0,255::\niris:0,255,0::\nPupil:255,0,0::\n"


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"labels/a.npy": classes().astype(np.int64)}, ["--class", "3"]),
        ({"masks/a.jpg": classes(values=(85, 255, 170))}, ["--class", "170"]),
        ({"masks/a.png": COLOURED}, ["--class", "red"]),
        ({"masks/a.png": classes(values=(50, 70, 60)) + painted((XS < 9, 200))}, ["--class", "60"]),
        ({"mask/a.png": mask(90), "labels/a.npy": classes()}, ["--class", "3", "--map", "label=pupil"]),
        ({"pupil_edge/a.png": painted((disc() & ~disc(radius=12), 255))}, []),
        ({"masks/a.png": COLOURED}, ["--map", "#ff0000=pupil"]),
        ({"masks/a.png": painted((disc(), 3), (disc(72, 52, 7), 4), (disc(82, 55, 2), 5))}, ["--map", "3=pupil"]),
        ({"SegmentationClass/a.png": COLOURED, "SegmentationObject/a.png": classes(), "labelmap.txt": LEGEND}, []),
        ({"SegmentationClass/a.png": classes(), "labelmap.txt": LEGEND}, []),
        ({"masks/a.png": classes(), "class_names.txt": "_background_\neye\niris\npupil"}, []),
        ({"images/a_mask.png": classes(), "images/_classes.csv": "Pixel Value, Class\n0, background\n3, pupil"}, []),
        ({"masks/a.png": classes(), "_classes.csv": '"Pixel Value","Class"\n"0","background"\n"3","pupil"'}, []),
        ({"masks/iris/a.png": mask(90), "masks/pupil/a.png": mask()}, []),
        ({"masks/first/a.png": mask(90), "masks/second/a.png": mask()}, ["--class", "second"]),
        ({"gt/a.png": mask(), "pred/a.png": mask(90), "overlay/a.png": frame(90)}, []),
    ],
)
def test_the_pupil_is_chosen_among_classes(lab, files, options):
    lab.add(write(lab.scratch / "lab", {"images/a.png": frame()} | files), *options)
    assert circles(lab) == [("images/a.png", (70, 55, 14))]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"masks/a.png": classes()}, [], "several classes. Choose the pupil's with --class: 0 covers"),
        ({"masks/a.png": classes()}, ["--class", "4"], "no mask has the value '4'"),
        ({"masks/a.png": mask() // 255, "masks/b.png": mask() // 255 * 2}, [], "several classes"),
        ({"masks/a.png": mask()[::2, ::2]}, [], "masks/a.png: the mask has 80 x 60 pixels, and its image 160 x 120"),
        ({"iris_masks/a.png": mask()}, [], "another part than the pupil"),
        ({"masks/a.png": painted((disc(radius=28), 255))}, [], "the iris or the whole eye"),
        ({"masks/a.png": painted((disc(radius=28) & ~disc() & (YS > 45), 1))}, [], "the iris or the whole eye"),
        ({"images/1.png": frame(), "PixelLabelData/Label_1.png": mask()}, [], "the image is missing"),
        ({"masks/first/a.png": mask(), "masks/second/a.png": mask()}, [], "its image has two masks"),
        ({"masks/other.png": mask()}, [], "the image is missing"),
        ({"umrisse/7.png": mask(), "umrisse/8.png": mask()}, [], "the image is missing"),
        ({"masks/a.png": mask(), "masks/b.png": "text"}, [], "masks/b.png: it is corrupt"),
    ],
)
def test_masks_that_may_be_misread_are_refused(lab, files, options, message):
    folder = write(lab.scratch / "lab", {"images/a.png": frame(), "images/b.png": frame(60)} | files)
    assert message in lab.add(folder, *options, status=1)


def test_another_kind_of_mask_does_not_stand_in_for_a_missing_one(lab):
    files = {"a.png": frame(), "a_pupil.png": mask(), "a_vessels.png": mask(20)}
    lab.add(write(lab.scratch / "lab", files | {"b.png": frame(), "b_vessels.png": mask(20)}))
    assert circles(lab) == [("a.png", (70, 55, 14)), ("b.png", None)]


def test_a_bright_pupil_whose_mask_overshoots_on_one_side_is_no_iris(lab):
    bright = 255 - frame(73)
    lab.add(write(lab.scratch / "lab", {"images/a.png": bright, "masks/a.png": mask()}))
    assert circles(lab) == [("images/a.png", (70, 55, 14))]


def test_a_videos_masks_are_images_that_count_from_0_and_never_frames(lab):
    folder = write(lab.scratch / "lab", {"masks/frame_000001.png": mask(80)})
    for name, draw in (("eye", frame), ("eye_mask", mask)):
        write_video(folder / f"{name}.mp4", [draw(70), draw(80)])
    assert "may count from 0 or from 1" in lab.add(folder, status=1)
    assert "eye_mask.mp4): it is a video of masks" in lab.add(write(folder, {"masks/frame_000000.png": mask()}))
    assert circles(lab) == [("eye.mp4", (70, 55, 14)), ("eye.mp4", (80, 55, 14))]


def test_a_recording_may_be_named_mask(lab):
    for name in ("plain", "trial_mask"):
        write_video(write(lab.scratch / "lab", {"README.txt": ""}) / f"{name}.mp4", [frame()])
    assert "Added 2 frames" in lab.add(lab.scratch / "lab", "--kind=eye")


def test_what_gives_no_label_is_counted(lab):
    masks = {
        "empty": BLACK,
        "speck": painted((disc() | disc(150, 10, 2), 255)),
        "three": painted((disc(20) | disc(80) | disc(140), 255)),
        "split": painted((disc() & (XS != 70), 255)),
    }
    files = {f"masks/{name}.png": pixels for name, pixels in masks.items()} | {"masks/lost.png": mask()}
    folder = write(lab.scratch / "lab", files | {f"images/{name}.png": frame() for name in masks})
    output = lab.add(folder)
    reasons = ["shows no pupil", "a speck", "blobs far apart", "no image has the mask's name"]
    assert [reason for reason in reasons if reason not in output] == []
    assert [circle for _, circle in circles(lab)] == [None, (70, 55, 14), (70, 55, 14), None]
    lab.add(folder, "--map", "empty=closed")
    assert [row.get("state") for row in lab.rows() if "empty" in row["image"]] == ["closed"]


def test_two_blobs_side_by_side_are_a_faces_eyes(lab):
    lab.add(write(lab.scratch / "lab", {"a.png": frame(), "a_mask.png": painted((disc(30) | disc(120), 255))}))
    assert [(row["eye"], row["x"]) for row in lab.rows()] == [("left", "120.0"), ("right", "30.0")]


def test_masks_may_come_as_another_path_or_later_and_are_never_frames(lab):
    files = {f"{kind}/s{n}/a.png": draw(60 + n) for n in (1, 2) for kind, draw in (("img", frame), ("masks", mask))}
    folder = write(lab.scratch / "lab", files)
    lab.add(folder / "img", folder / "masks")
    lab.add(folder / "img", dataset="later")
    lab.add(folder / "masks", dataset="later")
    assert circles(lab) == circles(lab, "later") == [("s1/a.png", (61, 55, 14)), ("s2/a.png", (62, 55, 14))]
    output = lab.add(folder / "img", shutil.copytree(folder / "masks", lab.scratch / "pred"), dataset="model")
    assert "and 0 labels to a new dataset of kind eye. Predictions, kept as proposals: 2" in output
    assert "Added 2 frames and 0 labels" in lab.add(folder, "--frames-only", dataset="bare")


def test_beside_other_labels_masks_are_counted_and_can_be_asked_for(lab):
    files = {"images/a.png": frame(), "masks/a.png": mask(), "labels/a.txt": "0 0.5 0.5 0.1 0.1"}
    folder = write(lab.scratch / "lab", files)
    assert "add --format masks" in lab.add(folder)
    lab.add(folder, "--format", "masks")
    assert circles(lab) == [("images/a.png", (70, 55, 14))]


def test_a_tables_masks_have_classes_too(lab):
    files = {"a.png": frame(), "of/it.png": classes(), "labels.csv": "image,mask\na.png,of/it.png"}
    assert "value 2 is not used" in lab.add(write(lab.scratch / "lab", files), "--class", "3")
    assert circles(lab) == [("a.png", (70, 55, 14))]


def test_a_stack_of_masks_belongs_to_a_stack_of_frames(lab):
    for name, draw in (("eye", frame), ("eye_mask", mask)):
        first, second = (Image.fromarray(draw(x)) for x in (60, 80))
        first.save(write(lab.scratch / "lab", {"README.txt": ""}) / f"{name}.tif", append_images=[second])
    lab.add(lab.scratch / "lab")
    assert circles(lab) == [("eye.tif", (60, 55, 14)), ("eye.tif", (80, 55, 14))]


def test_an_export_reads_back_with_the_same_area_and_centre(lab, few):
    shutil.copy(few / "a.png", few / "a.bmp")
    rows = ["a.png,open,50.3,60.6,10,10", "a.bmp,open,200,100.5,30,20", "b.png,closed,,,,", "c.png,open,5,6,,"]
    (few / "labels.csv").write_text("\n".join(["image,state,x,y,rx,ry", *rows]))
    lab.add(few)
    out = lab.export("set", "--format", "masks")
    assert (out / "unlabelled/images/c.png").exists()
    assert not np.asarray(Image.open(io.BytesIO((out / "masks/b.png").read_bytes()))).any()
    assert "Added 0 frames and 0 labels" in lab.add(out)
    assert "Added 0 frames and 0 labels" in lab.add(lab.export("set", "--format", "masks", "--no-images"))

    assert "Not imported" not in lab.add(out, dataset="again")
    came = {row["image"]: row for row in lab.rows("again")}
    assert [came[name]["state"] for name in ("a.png", "b.png", "c.png")] == ["open", "closed", "open"]
    for name, (x, y, area) in {"a.png": (50.3, 60.6, 100), "a.bmp": (200, 100.5, 600)}.items():
        circle = Polygon.from_numbers(numbers_in(came[name]["contour"])).circle()
        assert math.dist(circle.centre, (x, y)) < 0.1
        assert circle.rx**2 == pytest.approx(area, rel=0.015)


def test_a_faces_export_keeps_the_side_of_its_only_open_eye(lab, few):
    (few / "labels.csv").write_text("image,eye,state,x,y,rx,ry\na.png,left,closed\na.png,right,open,50,60,5.5,5.5")
    lab.add(few)
    (out := lab.export("set", "--format", "masks", "--labelled-only")).joinpath("frames.csv").unlink()
    lab.add(out, "--kind", "face", dataset="again")
    assert [(row["eye"], row.get("x")) for row in lab.rows("again")] == [("left", None), ("right", "50.0")]


def test_a_faces_pupils_may_overlap_in_an_export(lab, few):
    (few / "labels.csv").write_text("image,eye,x,y,rx,ry\na.png,left,50,60,9.5,9.5\na.png,right,58,60,9.5,9.5")
    lab.add(few)
    lab.add(lab.export("set", "--format", "masks", "--labelled-only"), dataset="again")
    assert [(row["eye"], row["x"]) for row in lab.rows("again")] == [("left", "50.0"), ("right", "58.0")]
