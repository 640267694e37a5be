"""Every part of a label comes back from the API, the history and a snapshot."""

import secrets
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from annotator.errors import UserError
from annotator.formats import table
from annotator.label import check_pupil
from annotator.labelling.schemas import PUPIL_JSON, pupil_json
from ml.pupil import PARTS
from tests.lab import save_of, send
from tests.strategies import HEIGHT, WIDTH, few_examples, whole_pupils


def fetch(client, dataset):
    (frame,) = client.get(f"/api/datasets/{dataset}/frames").json["frames"]
    return client.get(f"/api/datasets/{dataset}/frames/{frame['id']}").json


def label_of(frame):
    return PUPIL_JSON.validate_python(frame["labels"]["only"]["pupil"])


@few_examples
@given(first=whole_pupils, second=whole_pupils)
def test_every_part_is_saved_undone_snapshotted_and_restored(any_lab, first, second):
    Image.new("L", (WIDTH, HEIGHT)).save(image := any_lab.scratch / "a.png")
    any_lab.add(image, "--kind", "eye", dataset=(dataset := secrets.token_hex(4)))
    client = any_lab.client()
    for pupil in (first, second):
        send(client, save := save_of(fetch(client, dataset), {"only": pupil_json(pupil)}))
        assert label_of(fetch(client, dataset)) == pupil
    send(client, save_of(fetch(client, dataset), {}, undoes=save["id"]))
    assert label_of(fetch(client, dataset)) == first
    assert first.parts().keys() == PARTS.keys()

    any_lab.run("stage", "snapshot", dataset)
    clone = any_lab.scratch / dataset
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ANNOTATOR_DATABASE_URL", raising=False)
        any_lab.run("init", clone)
        shutil.copytree(any_lab.root / "snapshots", clone / "snapshots")
        any_lab.run("restore", "--dataset", dataset, "--workspace", clone)
        (row,) = table.read_table(any_lab.export(dataset, "--workspace", clone) / table.FILE_NAME).values()
    assert row["only"].label.pupil == first


@given(pupil=whole_pupils, dx=st.floats(-9, 9), dy=st.floats(-9, 9), scale=st.floats(0.2, 5))
def test_every_part_moves_and_resizes_with_the_pupil(pupil, dx, dy, scale):
    moved, resized = pupil.moved(dx, dy), pupil.resized(scale, 2)
    back = moved.moved(-dx, -dy).parts(), resized.resized(1 / scale, 0.5).parts()
    for name, shape in pupil.parts().items():
        assert all(shape.distance(parts[name]) < 1e-6 for parts in back)
        if shape.numbers():
            assert moved.parts()[name].numbers()[:2] == pytest.approx(np.add(shape.numbers()[:2], (dx, dy)))
            assert resized.parts()[name].numbers()[1] == pytest.approx(2 * shape.numbers()[1] + 0.5)
    assert resized.ellipse.reach((pupil.ellipse.outline() + 0.5) * (scale, 2) - 0.5) == pytest.approx(1)


@given(pupil=whole_pupils)
def test_any_part_that_is_far_outside_the_frame_is_refused(pupil):
    check_pupil(pupil, WIDTH, HEIGHT)
    for name, shape in pupil.parts().items():
        if shape.numbers():
            with pytest.raises(UserError, match=f"the {name} lies far outside"):
                check_pupil(replace(pupil, **{name: shape.moved(0, -9 * HEIGHT)}), WIDTH, HEIGHT)
