"""What comes back from another tool's format."""

import json

from ml.pupil import Ellipse, spaced


def test_an_approval_comes_back_and_so_does_one_moved_point_of_a_long_outline(lab, few):
    contour = spaced(Ellipse(100, 100, 30, 20, 0).outline(200), 2).decode()
    (few / "labels.csv").write_text(f"image,state,contour,labeller,reviewed\na.png,open,{contour},ann,true")
    lab.add(few)
    exported = lab.export("set", "--format", "labelme")
    lab.add(exported, dataset="copy")
    assert lab.rows("copy")[0]["reviewed"] == "true"
    assert "and 0 labels" in lab.add(exported)

    [file] = (path for path in exported.rglob("*.json") if path.stem.startswith("a"))
    content = json.loads(file.read_text())
    content["shapes"][0]["points"][25][0] -= 1.5
    file.write_text(json.dumps(content))
    assert "Labels that changed, the old ones staying in the history: 1." in lab.add(exported)
    assert lab.rows()[0].get("reviewed") != "true"
