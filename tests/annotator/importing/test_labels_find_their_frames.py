"""A label from another tool lands on its own frame and at its own place, or is refused."""

import json
import re
import struct
import zlib

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from annotator.db.tables import Frame
from annotator.media.display import for_browser
from annotator.media.images import read_grey
from annotator.media.video import video_frames
from tests.lab import relabel
from tests.videos import counting, write_video

RING = {"pupil_top": (30, 10), "pupil_right": (40, 20), "pupil_bottom": (30, 30), "pupil_left": (20, 20)}
BOX = "0 .5 .5 .25 .25"


def folder(lab, name, files):
    """Write these files. A number stands for a video of as many frames, or an image of that grey."""
    for path, content in files.items():
        (file := lab.scratch / name / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            file.write_text(content)
        elif file.suffix == ".mp4":
            write_video(file, counting(content))
        else:
            Image.new("L", (64, 48), content).save(file)
    return lab.scratch / name


def deeplabcut(keys, points=RING, likely=False):
    columns = ["x", "y", "likelihood"] if likely else ["x", "y"]
    rows = [["scorer", *["me"] * len(points) * len(columns)], ["bodyparts", *(p for p in points for _ in columns)]]
    rows += [["coords", *columns * len(points)]]
    rows += [[key, *(value for at in points.values() for value in (*at, 1)[: len(columns)])] for key in keys]
    return "\n".join(",".join(map(str, row)) for row in rows)


def cvat(meta, *inside):
    return f"<annotations><meta>{meta}</meta>{''.join(inside)}</annotations>"


def track(frame, task=1):
    return f'<track id="0" label="pupil" task_id="{task}"><points frame="{frame}" points="9,9"/></track>'


def image(name):
    return f'<image id="0" name="{name}"><points label="pupil" points="9,9"/></image>'


def placed(lab, dataset="set"):
    return [(row["image"], row.get("frame")) for row in lab.rows(dataset, "--no-images") if "x" in row]


def test_labels_of_another_video_are_refused(lab):
    lab.add(folder(lab, "videos", {"one.mp4": 3}))
    source = "<task><source>two.mp4</source></task>"
    files = {
        "twoDLC_resnet.csv": deeplabcut([1], likely=True),
        "tracks.xml": cvat(source, track(1)),
        "images.xml": cvat(source, image("frame_000001")),
    }
    for name in files:
        assert "the video is missing" in lab.add(folder(lab, "labels", files) / name, status=1)


def test_a_cvat_project_numbers_its_videos_straight_through(lab):
    tasks = "".join(f"<task><id>{n}</id><size>4</size><source>{n}.mp4</source></task>" for n in (1, 2))
    labels = cvat(f"<project><tasks>{tasks}</tasks></project>", track(2), track(5, task=2))
    lab.add(folder(lab, "project", {"1.mp4": 4, "2.mp4": 4, "annotations.xml": labels}))
    assert placed(lab) == [("1.mp4", "2"), ("2.mp4", "1")]


def test_a_name_alone_does_not_cross_folders(lab):
    for labels, picture in (("labels/val/1.txt", "images/train/1.png"), ("b/labels/1.txt", "a/images/1.png")):
        assert "is missing" in lab.add(folder(lab, labels[0], {picture: 1, labels: BOX}), status=1)
    lab.add(folder(lab, "first", {"1.png": 1}))
    both = folder(lab, "both", {"a.xml": cvat("", image("a/1.png"), image("b/1.png"))})
    assert "both 'a/1.png' and 'b/1.png'" in lab.add(both, status=1)
    other = folder(lab, "two", {"1.png": 2, "CollectedData.csv": deeplabcut(["labeled-data/two/1.png"])})
    assert "already has another image" in lab.add(other / "CollectedData.csv", status=1)
    lab.add(folder(lab, "project", {"labeled-data/one/1.png": 1}), dataset="project")
    (other / "1.png").unlink()
    assert "is missing" in lab.add(other / "CollectedData.csv", dataset="project", status=1)


def test_a_labelme_file_follows_its_renamed_image(lab):
    stale = {"imagePath": "1.png", "shapes": [{"label": "pupil", "shape_type": "point", "points": [[5, 5]]}]}
    lab.add(folder(lab, "renamed", {"1.png": 1, "2.png": 2, "2.json": json.dumps(stale)}))
    assert placed(lab) == [("2.png", None)]


def test_a_region_takes_only_labels_that_were_made_on_it_and_is_no_subject_of_its_own(lab):
    lab.add(folder(lab, "video", {"a.mp4": 2}), "--region", "10,0,40,40", "--region", "20,0,40,40")
    labels = {"a.xml": cvat("<source>a.mp4</source>", track(1))}
    lab.add(lab.scratch / "video", "--region", "10,0,40,40", dataset="one")
    assert "only the region" in lab.add(folder(lab, "whole", labels), dataset="one", status=1)
    lab.add(folder(lab, "20_0_40x40", labels))
    assert placed(lab) == [("20_0_40x40/a.mp4", "1")]
    assert "of 1 subject" in lab.run("export", "out", "--dataset", "set", "--split", "50/50", status=1)


def test_stills_are_stepped_through_by_name_within_their_folder(lab):
    files = {"f10.png": 1, "f2.png": 2, "f1.png": 3, "f9.png": 4, "f3/f3.png": 5}
    lab.add(folder(lab, "stills", files | {"labels.csv": "image,state\nf9.png,open\nf1.png,open"}))
    client, ids = lab.client(), {frame.path: frame.id for frame in lab.records(Frame)}

    def ask(name, question):
        return client.get(f"/api/datasets/set/frames/{ids[name]}/{question}")

    assert ask("f2.png", "neighbour?way=next").json["id"] == ids["f9.png"]
    assert ask("f1.png", "neighbour?way=previous").status_code == 404
    found = ask("f10.png", f"range?to={ids['f2.png']}").json["frames"]
    assert [frame["id"] for frame in found] == [ids[name] for name in ("f2.png", "f9.png", "f10.png")]
    assert "one recording" in ask("f1.png", f"range?to={ids['f3/f3.png']}").text


@pytest.mark.parametrize(
    ("names", "radius"),
    [
        ("Dpupil Rpupil Vpupil Lpupil", "10.0"),
        ("top_pupil pupil_right bottom_pupil pupil_left", "10.0"),
        ("pupil_top_r pupil_right_r pupil_bottom_r pupil_left_r", "10.0"),
        ("pupíl_top lid pupíl_bottom nose", None),
    ],
)
def test_points_named_for_their_place_are_one_pupil(lab, names, radius):
    points = dict(zip(names.split(), RING.values(), strict=True))
    lab.add(folder(lab, "rim", {"a.png": 1, "a.csv": deeplabcut(["a.png"], points).replace("\n", "\r")}))
    assert [(row["x"], row["y"], row.get("rx")) for row in lab.rows()] == [("30.0", "20.0", radius)]


def test_yolo_keypoints_are_no_polygon_and_the_yaml_may_have_any_name(lab):
    files = {"images/1.png": 1, "labels/1.txt": "1 .5 .5 .2 .25 .5 .5", "args.yaml": "epochs: 3"}
    assert "no area" in lab.add(folder(lab, "pose", files), status=1)
    lab.add(folder(lab, "pose", {"eyes.yaml": "names: [iris, pupil]\nkpt_shape: [1, 2]"}))
    assert [(row["x"], row.get("contour")) for row in lab.rows()] == [("31.5", None)]


def test_a_deeplabcut_project_brings_no_by_products_and_no_frames_for_predictions(lab):
    files = {
        "labeled-data/v/1.png": 1,
        "labeled-data/v/CollectedData_me.csv": deeplabcut(["labeled-data/v/1.png"]),
        "labeled-data/v_labeled/1_bodypart.png": 2,
        "training-datasets/0/CollectedData_me.csv": deeplabcut(["labeled-data/v/1.png"], dict.fromkeys(RING, (1, 1))),
        "videos/plot-poses/v/trajectory.png": 3,
        "videos/v.mp4": 4,
        "videos/vDLC_net.csv": deeplabcut(range(4), likely=True),
        "videos/vDLC_net_labeled.mp4": 4,
    }
    assert "proposals: 2" in lab.add(folder(lab, "project", files), "--every", "3")
    assert [(row["image"], row.get("frame"), row.get("rx")) for row in lab.rows()] == [
        ("labeled-data/v/1.png", None, "10.0"),
        ("videos/v.mp4", "0", None),
        ("videos/v.mp4", "3", None),
    ]
    assert "Added 0 frames" in lab.add(lab.scratch / "project/videos/vDLC_net.csv")


def test_a_deeplabcut_export_has_a_folder_for_each_video_and_finds_its_way_back(lab):
    table = "image,frame,x,y\n1.png,,1,1\na/b/1.png,,2,2\nv.mp4,1,3,3\na/v.mp4,1,4,4"
    lab.add(folder(lab, "mixed", {"1.png": 1, "a/b/1.png": 2, "v.mp4": 2, "a/v.mp4": 2, "labels.csv": table}))
    out = lab.export("set", "--format", "deeplabcut")
    tables = sorted(out.glob("labeled-data/*/CollectedData_annotator.csv"))
    assert [file.parent.name for file in tables] == ["a__b", "a__v", "images", "v"]
    for file in tables:
        (row,) = file.read_text().splitlines()[3:]
        assert (out / row.partition(",")[0]).parent == file.parent
    for source in (out, lab.export("set", "--format", "deeplabcut", "--no-images")):
        assert "Added 0 frames and 0 labels" in lab.add(source)


def test_only_an_edited_label_comes_back_and_without_its_old_state_and_author(lab):
    table = "image,state,x,y,rx,ry,angle,contour,labeller,source\n2.png,closed,,,,,,,ann,drawn\n"
    table += "1.png,open,31,21,9,6,30,22 20 30 28 38 20 30 16,ann,drawn\n3.png,open,2,2,9,6,30,,ann,drawn"
    lab.add(folder(lab, "drawn", {"1.png": 1, "2.png": 2, "3.png": 3, "labels.csv": table}))
    for name in ("deeplabcut", "yolo", "yolo-pose", "yolo-box"):
        out = lab.export("set", "--format", name)
        assert "and 0 labels" in lab.add(out)
    for name in "12":
        (out / f"labels/{name}.txt").write_text(BOX)
    lab.add(out)
    assert {row["image"]: (row.get("state"), row["source"], row.get("labeller")) for row in lab.rows()} == {
        "1.png": ("open", "imported", None),
        "2.png": (None, "imported", None),
        "3.png": ("open", "drawn", "ann"),
    }


def test_messages_name_the_cause(lab):
    upload = "/data/upload/3/0a1b2c3d-my_eye.png"
    coco = {"images": [{"id": 1, "file_name": "my eye.png"}], "categories": [{"id": 1, "name": "pupil"}]}
    for words, content in {
        "not JSON-MIN": [{"image": upload, "label": [{"x": 5, "ellipselabels": ["Pupil"]}]}],
        "renames an upload": [{"data": {"image": upload}, "annotations": []}],
        "category_id is 0": coco | {"annotations": [{"image_id": 1, "category_id": 0}]},
    }.items():
        assert words in lab.add(folder(lab, "bad", {"my eye.png": 1, "a.json": json.dumps(content)}), status=1)


def test_every_nth_page_of_a_tiff_and_the_rest_later(lab):
    first, *rest = map(Image.fromarray, counting(5))
    first.save(stack := lab.scratch / "stack.tif", save_all=True, append_images=rest)
    lab.add(stack, "--range", "1-", "--every", "2")
    assert [frame.index for frame in lab.records(Frame)] == [1, 3]
    assert "Added 3 frames" in lab.add(stack)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
def test_sixteen_bit_colour_keeps_its_depth(suffix):
    levels = np.arange(48 * 64, dtype=np.uint16).reshape(48, 64)
    content = cv2.imencode(suffix, np.dstack([levels] * 3))[1].tobytes()
    assert np.abs(read_grey(content) - levels.astype(int)).max() <= 1
    assert for_browser(content, 0).deep
    if suffix == ".png":
        (exif := Image.Exif())[274] = 6
        chunk = b"eXIf" + exif.tobytes().removeprefix(b"Exif\0\0")
        turned = content[:33] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        assert np.array_equal(read_grey(turned + content[33:]), np.rot90(read_grey(content), -1))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", [0, 1, 2, -1])
def test_a_video_is_turned_and_mirrored_as_a_player_shows_it(tmp_path, quarters, mirrored):
    pixels = np.arange(8 * 16, dtype=np.uint8).reshape(8, 16)
    with av.open(path := tmp_path / "turned.mov", "w") as container:
        stream = container.add_stream("png", 25, width=16, height=8)
        stream.pix_fmt = "gray"
        stream.set_display_rotation(90 * quarters, hflip=mirrored)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")), *stream.encode()])
    with path.open("rb") as file:
        (frame,) = video_frames(file)
    assert np.array_equal(frame.pixels(), np.rot90(pixels, quarters)[:, :: -1 if mirrored else 1])


@pytest.mark.parametrize(
    ("labels", "images", "other"),
    [("set_labels", "set_images", "more_images"), ("a/labels_val", "a/img_val", "a/img_train"), ("gt", "eye", "a/b")],
)
def test_labels_find_their_images_in_the_sibling_folder_of_the_same_set(lab, labels, images, other):
    files = {f"{labels}/1.txt": BOX, f"{other}/1.png": 1}
    assert "is missing" in lab.add(folder(lab, "siblings", files), status=1)
    lab.add(folder(lab, "siblings", {f"{images}/1.png": 2}))
    assert placed(lab) == [(f"{images}/1.png", None)]


def test_a_set_of_one_and_two_eyes_gets_advice_that_works(lab):
    two = "1 .2 .5 .1 .1\n1 .8 .5 .1 .1"
    files = {"a.png": 1, "c.png": 2, "a.txt": "1 .5 .5 .1 .1", "c.txt": two, "classes.txt": "Iris\nPupila"}
    error = lab.add(source := folder(lab, "mixed", files), status=1)
    assert "c.png: it has labels for two eyes" in error
    for options, labelled in zip(re.findall(r"--kind \w+ --skip-bad", error), ("a", "cc"), strict=True):
        assert "pupil: Pupila." in lab.add(source, *options.split(), dataset=labelled)
        assert placed(lab, labelled) == [(f"{name}.png", None) for name in labelled]


def test_an_outline_is_exported_with_its_centroid_which_follows_an_edit(lab):
    lab.add(folder(lab, "outline", {"1.png": 1, "labels.csv": "image,contour\n1.png,0 0 10 0 30 0 0 30"}))
    assert [(row["x"], row["y"]) for row in lab.rows()] == [("10.0", "10.0")]
    assert "and 0 labels" in lab.add(lab.export())
    client = lab.client()
    pupil = client.get("/api/datasets/set/frames/1").json["labels"]["only"]["pupil"]
    relabel(client, 1, pupil | {"contour": [[0, 0], [60, 0], [0, 30]]})
    assert [(row["x"], row["y"]) for row in lab.rows()] == [("20.0", "10.0")]


def test_a_deeplabcut_project_without_labels_gives_only_its_extracted_frames(lab):
    project = folder(lab, "project", {"labeled-data/clip/img1.png": 1, "videos/clipDLC_meta.pickle": ""})
    write_video(project / "videos/clip.mp4", counting(3))
    said = lab.add(project, "--kind", "eye")
    assert "Added 1 frame" in said and "videos/clip.mp4" in said and "pickle" not in said
