"""The data card and the comparison of versions go by the table of parts."""

from dataclasses import replace

import pytest
from hypothesis import Phase, find, settings
from PIL import Image

from annotator.formats import table
from annotator.formats.rows import Row
from annotator.label import Label
from ml.pupil import PARTS
from tests.strategies import HEIGHT, WIDTH, whole_pupils


def has_every_part(pupil):
    return pupil.parts().keys() == PARTS.keys() and all(shape.numbers() for shape in pupil.parts().values())


@pytest.mark.slow
def test_every_part_is_counted_and_a_change_to_any_one_is_seen(lab):
    def import_pupils(pupils):
        for part in pupils:
            Image.new("L", (WIDTH, HEIGHT)).save(folder / f"{part}.png")
        table.save(folder / table.FILE_NAME, [Row(f"{part}.png", label=Label(pupils[part])) for part in pupils])
        lab.add(folder)

    (folder := lab.scratch / "parts").mkdir()
    pupil = find(whole_pupils, has_every_part, settings=settings(phases=[Phase.generate]))
    import_pupils(dict.fromkeys(PARTS, pupil))
    lab.run("version", "v1")
    assert "; ".join(f"{part} {len(PARTS)}" for part in PARTS) in lab.run("card", "--dataset", "set")
    import_pupils({part: replace(pupil, **{part: shape.moved(1, 0)}) for part, shape in pupil.parts().items()})
    assert f"Labels: 1 moved, {len(PARTS) - 1} reshaped" in lab.run("changes", "v1", "--dataset", "set")
