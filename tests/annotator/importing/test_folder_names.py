"""Two people's folders with the same file names, and an import's use of the cores."""

import base64
import io
import json
import shutil
import threading

import pytest
from PIL import Image

from annotator.db.tables import Frame
from annotator.importing import loading, run
from tests.annotator.formats.samples import SAMPLES, Drawn, write
from tests.videos import counting, write_video


def person(folder, grey):
    """Everybody's first frame is black."""
    folder.mkdir(parents=True)
    for number in range(3):
        Image.new("L", (64, 48), number * grey).save(folder / f"{number}.png")
    (folder / "labels.csv").write_text(f"image,x,y\n1.png,{grey},5")
    return folder


def labelled(lab):
    return {frame.path: frame.x for frame in lab.records(Frame) if frame.labelled and frame.dataset_id == 1}


def test_each_further_person_gets_a_folder_and_is_known_again_by_it(lab):
    folders = [person(lab.scratch / name / "eyes", grey) for name, grey in (("ann", 10), ("bob", 20), ("cat", 30))]
    said = [lab.add(folder) for folder in folders]
    assert "so these have cat/eyes/ in front" in said[2]
    assert labelled(lab) == {"1.png": 10, "eyes/1.png": 20, "cat/eyes/1.png": 30}
    for source in (*folders, shutil.make_archive(lab.scratch / "eyes", "zip", folders[1]), lab.export()):
        assert "Added 0 frames and 0 labels" in lab.add(source)
    for folder, x in zip(folders, (11, 21, 31), strict=True):
        (folder / "labels.csv").write_text(f"image,x,y\n1.png,{x},5")
        lab.add(folder / "labels.csv")
    assert labelled(lab) == {"1.png": 11, "eyes/1.png": 21, "cat/eyes/1.png": 31}


def test_one_changed_image_is_still_refused_and_the_name_can_be_asked_for(lab):
    lab.add(ann := person(lab.scratch / "ann", 10), "--keep-folder")
    Image.new("L", (64, 48), 99).save(ann / "0.png")
    assert "already has another image at the path 'ann/0.png'" in lab.add(ann, status=1)
    lab.add(person(lab.scratch / "bob", 20))
    assert "already has another image" in lab.add(person(lab.scratch / "cat", 30), "--no-keep-folder", status=1)
    assert labelled(lab) == {"ann/1.png": 10, "1.png": 20}


@pytest.mark.parametrize("region", [(), ("--region", "0,0,32,32")])
def test_so_it_is_with_videos(lab, region):
    for name, frames in (("ann", counting(4)), ("bob", counting(5)[1:])):
        (lab.scratch / name).mkdir()
        write_video(lab.scratch / name / "eye.mp4", frames)
        assert "Added 4 frames" in lab.add(lab.scratch / name, "--kind", "eye", *region)
    for name in ("ann", "bob"):
        assert "Added 0 frames" in lab.add(lab.scratch / name, "--keep-folder", *region)


def coco(folder, *names):
    images = [{"id": name, "file_name": name} for name in names]
    boxes = [{"image_id": name, "category_id": 1, "bbox": [30, 20, 11, 11]} for name in names]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "pupil"}]}
    (folder / "labels.csv").unlink()
    (folder / "boxes.json").write_text(json.dumps(document))
    return folder


def test_a_second_person_s_labels_never_go_to_the_first_one_s_frames(lab):
    lab.add(person(lab.scratch / "ann", 10))
    bob = person(lab.scratch / "bob", 20)
    table = (bob / "labels.csv").rename(lab.scratch / "labels.csv")
    with_a_black_frame = coco(person(lab.scratch / "cat", 30), "0.png")
    for _ in range(2):
        lab.add(bob, table)
        lab.add(with_a_black_frame)
    assert labelled(lab) == {"1.png": 10, "bob/1.png": 20, "cat/0.png": 35}

    dan = coco(person(lab.scratch / "dan", 40), "1.png", "2.png")
    for name in ("0.png", "2.png"):
        (dan / name).unlink()
    assert "2.png: the image is missing" in lab.add(dan, status=1)


def test_a_label_file_that_comes_alone_is_for_the_images_or_the_video_beside_it(lab):
    track = '<track label="pupil"><points frame="1" outside="0" points="9,9"/></track>'
    for name, grey in (("ann", 10), ("bob", 20)):
        folder = coco(person(lab.scratch / name, grey), "1.png")
        write_video(folder / "eye.mp4", counting(5)[grey // 10 :][:3])
        (folder / "track.xml").write_text(f"<annotations><meta><source>eye.mp4</source></meta>{track}</annotations>")
    lab.add(lab.scratch / "ann", "--frames-only", "--format", "coco", "--kind", "eye")
    for file in ("boxes.json", "track.xml"):
        assert "already has another image" in lab.add(lab.scratch / "bob" / file, status=1)
        assert "Added 0 frames and 1 label" in lab.add(lab.scratch / "ann" / file)


def test_an_image_inside_a_label_file_tells_whose_label_it_is(lab, few):
    def labelme(folder, image, x):
        Image.open(image).save(copy := io.BytesIO(), "JPEG")
        shapes = [{"label": "pupil", "shape_type": "point", "points": [[x + 0.5, 9]]}]
        document = {"shapes": shapes, "imagePath": "a.png", "imageData": base64.b64encode(copy.getvalue()).decode()}
        return write(lab.scratch / folder, {"a.json": json.dumps(document)})

    lab.add(few, "--kind", "eye")
    lab.add(labelme("ann", few / "a.png", 10), "--keep-folder")
    bob = labelme("bob", few / "b.png", 20)
    assert "already has another image" in lab.add(bob, status=1)
    for _ in range(2):
        lab.add(bob, "--keep-folder")
    assert labelled(lab) == {"a.png": 10, "bob/a.png": 20}


@pytest.mark.parametrize("name", ["cvat", "yolo"])
def test_an_export_is_known_by_its_list_of_frames_whatever_its_folder_is_called(lab, name):
    for dataset, grey in (("set", 10), ("other", 20)):
        folder = person(lab.scratch / dataset, grey)
        write_video(folder / "eye.mp4", counting(5)[grey // 10 :][:3])
        (folder / "labels.csv").write_text(f"image,frame,x,y,rx,ry\neye.mp4,1,{grey},9,4,4")
        lab.add(folder, dataset=dataset)
    assert "Added 0 frames and 0 labels" in lab.add(lab.export("set", "--format", name), "--keep-folder")
    other = lab.export("other", "--format", name)
    assert "Added 6 frames and 1 label. The dataset has other images" in lab.add(other)
    assert "Added 0 frames and 0 labels" in lab.add(other)
    assert labelled(lab) == {"eye.mp4": 10, f"{other.name}/eye.mp4.000001.png": 20}


def test_a_few_images_are_read_two_at_a_time_also_beside_a_video_that_is_not_taken(lab, monkeypatch):
    both, decode = threading.Barrier(2, timeout=20), loading.page_sizes

    def decode_beside_another(content):
        both.wait()
        return decode(content)

    monkeypatch.setattr(run, "core_count", lambda: 2)
    monkeypatch.setattr(loading, "page_sizes", decode_beside_another)
    files = SAMPLES["deeplabcut"]([Drawn(True, 0, 0)] * 2).files
    project = {f"labeled-data/clip/{name}": content for name, content in files.items()} | {"videos/clip.mp4": 2}
    assert "Added 2 frames" in lab.add(write(lab.scratch / "ann", project))
