"""The grid, an export and an export of a version choose the same frames."""

import pytest

from annotator.db.filters import FILTERS
from tests.lab import edit, ids, run, shorten

TABLE = """image,subject,eye,state,x,y,reviewed,gaze
a.png,ann,left,open,200,100,true,up
a.png,ann,right,closed,100,100,true,up
b.png,bob,left,open,200,100,,down
b.png,bob,right,open,100,100,,down
c.png,,left,hidden,,,,
"""
# The frames that each filter admits, and the options of `export` that say the same.
EXPECTED = {
    "state=open": ("b", None),
    "eye_state=open": ("ab", "--state open"),
    "eye_state=closed&eye_state=hidden": ("ac", "--state closed --state hidden"),
    "labelled=1": ("ab", None),
    "labelled=any": ("abc", "--labelled-only"),
    "reviewed=1": ("a", "--reviewed"),
    "subject=bob": ("b", "--subject bob"),
    "attribute=gaze=up&attribute=gaze=(none)": ("ac", "--attribute gaze=up --attribute gaze="),
    "source=imported&path=b.&x=0.4..0.6": ("b", None),
}


def exported(lab, *options):
    return "".join(dict.fromkeys(row["image"][0] for row in lab.rows("set", "--no-images", *options)))


@pytest.fixture
def winks(any_lab, few):
    (few / "labels.csv").write_text(TABLE)
    any_lab.add(few, "--kind", "face")
    return any_lab


@pytest.mark.slow
def test_the_grid_an_export_and_a_version_admit_the_same_frames(winks):
    shorten(winks.root, 2)
    run("dvc", "repro", "snapshot")
    run("git", "add", "dvc.lock", "datasets.yaml")
    run("git", "commit", "-m", "v1")
    run("git", "tag", "v1")
    client = winks.client()
    for query, (names, options) in EXPECTED.items():
        assert "".join("abc"[frame - 1] for frame in ids(client, query)) == names, query
        assert exported(winks, "--filter", query) == exported(winks, "--filter", query, "--version", "v1") == names
        if options:
            assert exported(winks, *options.split()) == exported(winks, *options.split(), "--version", "v1") == names
    assert exported(winks, "--state", "open", "--filter", "state=closed") == "a"
    said = winks.run("export", "out", "--dataset", "set", "--version", "v1", "--filter", "blur=0.5..", status=1)
    assert "cannot be filtered by blur" in said


def test_an_eyes_state_is_that_of_its_present_label(winks, few):
    (few / "labels.csv").write_text("image,eye,state\na.png,left,closed")
    winks.add(few)
    assert ids(winks.client(), "eye_state=open") == [2]


@pytest.mark.parametrize("name", ["größe", 'a "b"', "a.b[0]", "back\\slash", "$"])
def test_an_attribute_of_any_name_is_told_from_a_value_that_looks_like_it(mixed, name):
    client = mixed.client()
    edit(client, "attribute", f"{name}=10", frames=[1])
    edit(client, "attribute", f"{name}=9", frames=[3])
    edit(client, "attribute", f'x "{name}=10', frames=[2])
    assert ids(client, f"attribute={name}=10") == [1]
    assert ids(client, f"attribute={name}=(none)") == [2]
    assert ids(client, f"sort=attribute:{name}") == [3, 1, 2]


def test_the_grids_form_has_every_filter(mixed):
    page = mixed.client().get("/datasets/set/frames").text
    assert [name for name in FILTERS if f'name="{name}"' not in page] == []
