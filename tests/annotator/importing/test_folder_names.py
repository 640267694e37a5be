"""Two people's folders with the same file names, and an import's use of the cores."""

import shutil
import threading

import pytest
from PIL import Image

from annotator.db.tables import Frame
from annotator.importing import loading, run
from tests.videos import counting, write_video


def person(folder, grey):
    """Everybody's first frame is black."""
    folder.mkdir(parents=True)
    for number in range(3):
        Image.new("L", (64, 48), number * grey).save(folder / f"{number}.png")
    (folder / "labels.csv").write_text(f"image,x,y\n1.png,{grey},5")
    return folder


def labelled(lab):
    return {frame.path: frame.x for frame in lab.records(Frame) if frame.labelled}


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


def test_a_few_images_are_read_two_at_a_time(lab, monkeypatch):
    both, decode = threading.Barrier(2, timeout=20), loading.page_sizes

    def decode_beside_another(content):
        both.wait()
        return decode(content)

    monkeypatch.setattr(run, "core_count", lambda: 2)
    monkeypatch.setattr(loading, "page_sizes", decode_beside_another)
    (person(lab.scratch / "ann", 10) / "0.png").unlink()
    assert "Added 2 frames" in lab.add(lab.scratch / "ann", "--kind", "eye")
