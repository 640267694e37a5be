"""Every part of a label goes out and comes in again, or the format says that it is lost."""

import secrets
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from annotator.formats import WRITABLE, table
from annotator.formats.rows import Row
from annotator.label import Label
from annotator.media.drawing import draw
from ml.pupil import EYES, NAMED_PARTS, Ellipse, Kind, Point, Points, Pupil, State
from tests.strategies import HEIGHT, WIDTH, few_examples, pupils, whole_pupils

HOLD_EVERY_PART = ["coco", "cvat", "label-studio", "labelme"]
TOLERANCE = 0.01  # pixels

# Half have every part, so that a few examples are enough.
batches = st.tuples(*[whole_pupils, pupils] * 4)


def import_pupils(lab, batch, kind=Kind.EYE, dataset=None):
    """Import a table of these pupils, one for each eye of each frame, and return the dataset's name."""
    (folder := lab.scratch / secrets.token_hex(4)).mkdir()
    rows = []
    for number, pupil in enumerate(batch):
        frame, side = divmod(number, len(EYES[kind]))
        Image.new("L", (WIDTH, HEIGHT), frame).save(folder / f"{frame}.png")
        rows.append(Row(f"{frame}.png", eye=EYES[kind][side], label=Label(pupil)))
    table.save(folder / table.FILE_NAME, rows)
    lab.add(folder, "--kind", kind.value, dataset=dataset or folder.name)
    return dataset or folder.name


def stored_pupils(lab, dataset):
    frames = table.read_table(lab.export(dataset, "--no-images") / table.FILE_NAME)
    return [row.label.pupil for eyes in frames.values() for row in eyes.values()]


def drawn_parts(pupil):
    return {part: shape for part, shape in pupil.parts().items() if shape.numbers()}


@pytest.mark.parametrize("kind", Kind)
@few_examples
@given(batches)
def test_the_table_keeps_every_part_exactly(lab, kind, batch):
    assert stored_pupils(lab, import_pupils(lab, batch, kind)) == [pupil.centred() for pupil in batch]


def test_each_named_part_has_columns_after_the_contour(lab):
    out = lab.export(import_pupils(lab, [Pupil()]), "--no-images")
    columns = {Point: "{0}_x,{0}_y,", Ellipse: "{0}_x,{0}_y,{0}_rx,{0}_ry,{0}_angle,"}
    named = "".join(columns.get(shape, "{0},").format(part) for part, shape in NAMED_PARTS.items())
    assert f",cx,cy,contour,{named}source," in (out / table.FILE_NAME).read_text()


@pytest.mark.slow
@pytest.mark.parametrize("kind", Kind)
@few_examples
@given(batches)
def test_other_tools_formats_hold_every_part_or_say_that_it_is_lost(lab, kind, batch):
    dataset = import_pupils(lab, batch, kind)
    for name in [name for name in WRITABLE if name != "table"]:
        out = lab.export(dataset, "--format", name)
        assert "Added 0 frames and 0 labels" in lab.add(out, dataset=dataset)
        readme = (out / "README.txt").read_text()
        lost = [part for part, shape in NAMED_PARTS.items() if name not in HOLD_EVERY_PART or shape is Points]
        assert [part for part in lost if part not in readme] == []
        if name in HOLD_EVERY_PART:
            lab.add(out, dataset=f"{dataset}-{name}")
            for before, after in zip(map(Pupil.centred, batch), stored_pupils(lab, f"{dataset}-{name}"), strict=True):
                assert (after.state, after.parts().keys()) == (before.state, drawn_parts(before).keys())
                assert all(shape.distance(getattr(before, part)) < TOLERANCE for part, shape in after.parts().items())


@few_examples
@given(whole_pupils)
def test_a_change_to_any_one_part_comes_back_from_another_tool(lab, pupil):
    changed = [replace(pupil, **{part: shape.moved(1, 0)}) for part, shape in drawn_parts(pupil).items()]
    dataset = import_pupils(lab, [pupil] * len(changed))
    out = lab.export(dataset, "--format", "cvat")
    (lab.export(import_pupils(lab, changed), "--format", "cvat") / "annotations.xml").replace(out / "annotations.xml")
    assert f"0 frames and {len(changed)} labels" in lab.add(out, dataset=dataset)
    for wanted, after in zip(changed, stored_pupils(lab, dataset), strict=True):
        assert all(shape.distance(getattr(after, part)) < TOLERANCE for part, shape in drawn_parts(wanted).items())


@few_examples
@given(whole_pupils)
def test_a_pupil_that_was_edited_in_a_format_without_named_parts_keeps_them(lab, pupil):
    dataset = import_pupils(lab, [replace(pupil, state=State.OPEN)])
    out = lab.export(dataset, "--format", "yolo-box")
    (out / "labels").mkdir(exist_ok=True)
    (out / "labels/0.txt").write_text("0 0.1 0.1 0.1 0.1")
    assert "0 frames and 1 label" in lab.add(out, dataset=dataset)
    (after,) = stored_pupils(lab, dataset)
    box = Ellipse(WIDTH / 10 - 0.5, HEIGHT / 10 - 0.5, WIDTH / 20, HEIGHT / 20, 0).rounded()
    assert after == replace(pupil, state=State.OPEN, centre=box.centre, ellipse=box, contour=None)


@few_examples
@given(whole_pupils)
def test_parts_that_come_one_by_one_add_up(lab, pupil):
    dataset = import_pupils(lab, [Pupil(pupil.state, pupil.centre, pupil.ellipse)])
    for part in ("contour", *NAMED_PARTS):
        import_pupils(lab, [Pupil(pupil.state, **{part: getattr(pupil, part)})], dataset=dataset)
    assert stored_pupils(lab, dataset) == [pupil]


@given(whole_pupils)
def test_a_drawing_shows_every_part(pupil):
    (overlay,) = draw(np.zeros((HEIGHT, WIDTH), np.uint8), [pupil]).shapes
    shapes = [shape for part, shape in pupil.parts().items() if part != "centre"]
    assert len(overlay.outlines) == sum(len(shape.points) if type(shape) is Points else 1 for shape in shapes)
    assert overlay.centre
