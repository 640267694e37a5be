"""What Quality counts and the grid offers is true at once, in every web process."""

import re
import shutil

import pytest

from annotator.curation import browse
from annotator.web import cache
from tests.lab import edit, ids, undo


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(cache, "_LARGE", 0)
    monkeypatch.setattr(cache, "_KEPT_TIMES_AS_LONG", 1e9)


def duplicates(client):
    """Return the numbers of groups, of their frames, and of groups under several subjects."""
    page = " ".join(re.sub(r"<[^>]*>", " ", client.get("/datasets/set/quality").text).split())
    return tuple(map(int, re.search(r"(\d+) Groups of duplicates, with (\d+) .*?(\d+) Of those", page).groups()))


def choices(client, name):
    options = re.search(rf'(?s)<select name="{name}">(.*?)</select>', client.get("/datasets/set/frames").text)
    return [value for value in re.findall(r'value="([^"]+)"', options[1] if options else "") if value != "(none)"]


def test_another_process_sees_each_change_at_once(any_lab, few, as_if_large):
    lab = any_lab
    shutil.copy(few / "a.png", few / "b.png")
    (few / "labels.csv").write_text("image,subject\na.png,s1\nb.png,s2\nc.png,s3")
    lab.add(few)
    editor, watcher = lab.client(), lab.client()
    assert (duplicates(watcher), choices(watcher, "subject")) == ((0, 0, 0), ["s1", "s2", "s3"])
    lab.run("duplicates", "--dataset", "set")
    assert duplicates(watcher) == (1, 2, 1)

    leaving_out = edit(editor, "leave out", frames=[1])
    assert (duplicates(watcher), ids(watcher, "twins=any")) == ((0, 0, 0), [])
    assert "Frames: 0. Groups: 0." in lab.run("duplicates", "--dataset", "set")
    undo(editor, leaving_out)
    assert duplicates(watcher) == (1, 2, 1)
    edit(editor, "subject", "s4", frames=[1, 2])
    assert (duplicates(watcher), choices(watcher, "subject")) == ((1, 2, 0), ["s3", "s4"])

    (few / "labels.csv").write_text("image,gaze\nc.png,up")
    lab.add(few)
    assert choices(watcher, "attribute") == ["gaze=up"]
    lab.add(few / "c.png", "--prefix", "again", "--subject", "s5")
    assert duplicates(watcher) == (2, 4, 1)
    lab.run("erase", "s3", "--dataset", "set", "--yes")
    assert (duplicates(watcher), choices(watcher, "subject")) == ((1, 2, 0), ["s4", "s5"])


def test_an_attribute_that_differs_for_every_frame_hides_no_other(any_lab, few, monkeypatch):
    monkeypatch.setattr(browse, "_MOST_COMBINATIONS", 2)
    monkeypatch.setattr(browse, "_MOST_VALUES", 1)
    (few / "labels.csv").write_text("image,clock,gaze\na.png,1,\nb.png,2,\nc.png,3,up")
    any_lab.add(few)
    assert choices(any_lab.client(), "attribute") == ["gaze=up"]


def test_a_subject_is_found_however_its_accent_is_typed(lab, few):
    lab.add(few, "--subject", "Zoe\u0308")
    assert ids(lab.client(), "subject=Zoe\u0308") == ids(lab.client(), "subject=Zo\u00eb") == [1, 2, 3]
