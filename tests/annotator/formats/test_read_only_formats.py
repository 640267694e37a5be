"""TEyeD, VIA, GI4E, MUCT and BioID, in files made after their own."""

import json
import math

import pytest

from tests.videos import counting, write_video


def numbers(row, *names):
    return [float(row[name]) for name in names]


def test_teyed_counts_from_one_and_gives_whole_axes(lab):
    (folder := lab.scratch / "lab/ANNOTATIONS").mkdir(parents=True)
    (folder.parent / "VIDEOS").mkdir()
    for name in ("VIDEOS/eye.mp4", "ANNOTATIONS/eye.mp4pupil_seg_2D.mp4"):
        write_video(folder.parent / name, counting(4))
    files = {
        "pupil_eli": "FRAME;ANGLE;CENTER X;CENTER Y;WIDTH;HEIGHT;\n1;130;30.5;20;10;12;\n2;-1;-1;-1;-1;-1;\n"
        "3;-1;-1;-1;-1;-1;\n4;130;30.5;20;10;12;\n",
        "validity_pupil": "FRAME;VALIDITY;\n1;1;\n2;-1;\n3;-1;\n4;-1;\n",
        "eye_movements": "Error = 1,Blink = 2,Fixation = 3\n\nFRAME;Eye Movement Type;\n1;2;\n2;2;\n3;1;\n4;3;\n",
        "gaze_vec": "FRAME;x;y;z;\n1;0;0;1;\n",
    }
    for name, text in files.items():
        (folder / f"eye.mp4{name}.txt").write_text(text)
    output = lab.add(folder.parent)
    rows = lab.rows()
    assert [row.get("state") for row in rows] == ["open", "closed", None, None]
    assert numbers(rows[0], "frame", "x", "y", "rx", "ry", "angle") == [0, 30.5, 20, 5, 6, 130]
    assert "Not imported: 2 rows" in output
    assert "gaze_vec" in output
    assert "validity" not in output


def via_image(name, *regions, **attributes):
    listed = [{"shape_attributes": shape, "region_attributes": said} for shape, said in regions]
    return {"filename": name, "size": 1, "regions": listed, "file_attributes": attributes}


ELLIPSE = {"name": "ellipse", "cx": 70, "cy": 55, "rx": 14, "ry": 10, "theta": math.pi / 6}
IRIS = {"name": "circle", "cx": 70, "cy": 55, "r": 30}
SQUARE = {"name": "polygon", "all_points_x": [10, 20, 20, 10], "all_points_y": [10, 10, 20, 20]}
VIA = {
    "a.png1": via_image("a.png", (ELLIPSE, {"note": "blurred", "what": "Pupil"}), (IRIS, {"what": "iris"})),
    "b.png1": via_image("b.png", (SQUARE, {"what": {"Pupil": True, "iris": False}})),
    "c.png1": via_image("c.png", state="closed", subject="m7"),
}


def via_csv():
    def quoted(value):
        return '"' + json.dumps(value).replace('"', '""') + '"'

    lines = ["#filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes"]
    for image in VIA.values():
        for region in image["regions"] or [{"shape_attributes": {}, "region_attributes": {}}]:
            cells = quoted(image["file_attributes"]), "1", "0", *map(quoted, region.values())
            lines.append(",".join([image["filename"], "1", *cells]))
    return "\n".join(lines)


VERSION_1 = {key: image | {"regions": dict(enumerate(image["regions"]))} for key, image in VIA.items()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("via_region_data.json", json.dumps(VERSION_1)),
        ("export.json", json.dumps(VIA)),
        ("project.json", json.dumps({"_via_settings": {}, "_via_img_metadata": VIA, "_via_attributes": {}})),
        ("export.csv", via_csv()),
        ("export.csv", via_csv().replace("region_shape", "Region_Shape")),
    ],
)
def test_via_is_read_in_each_of_its_forms(lab, few, name, text):
    (few / name).write_text(text)
    assert "iris" in lab.add(few).partition("Not imported: 1 shape")[2]
    a, b, c = lab.rows()
    assert numbers(a, "x", "y", "rx", "ry", "angle") == [69.5, 54.5, 14, 10, 30]
    assert b["contour"] == "9.5 9.5 19.5 9.5 19.5 19.5 9.5 19.5"
    assert (c["state"], c["subject"]) == ("closed", "m7")


def test_a_via_shape_that_is_unknown_or_incomplete_is_named(lab, few):
    (few / "via.json").write_text(json.dumps({"a": via_image("a.png", (IRIS, {}), ({"name": "star"}, {}))}))
    assert "VIA's shape 'star'" in lab.add(few)
    assert lab.rows()[0]["rx"] == "30.0"
    (few / "via.json").write_text(json.dumps({"a": via_image("a.png", ({"name": "circle", "cx": 1}, {}))}))
    assert "image 1: a circle needs cx, cy, r" in lab.add(few, status=1)


def centres(lab):
    return [(row["eye"], *numbers(row, "x", "y")) for row in lab.rows() if "x" in row]


GI4E = "001_01.png 220 60 200.5 61 180 62 120 63 100.5 64 80 65\n"
FACE = [("left", 200.5, 61), ("right", 100.5, 64)]


@pytest.mark.parametrize(
    "text",
    [
        "GI4E, labelled points\n\n" + GI4E.replace(" ", "\t"),
        GI4E.replace(" ", ","),
        GI4E.replace(" ", ", "),
        GI4E.replace(".5", ",5"),
        "image," + ",".join(f"x{n},y{n}" for n in range(6)) + "\n" + GI4E.replace(" ", ","),
    ],
)
def test_gi4e_is_read_with_a_title_or_commas(lab, few, text):
    (few / "a.png").rename(few / "001_01.png")
    (few / "points.txt").write_text(text)
    lab.add(few)
    assert centres(lab) == FACE


def test_gi4e_with_a_damaged_first_row_is_refused(lab, few):
    (few / "points.txt").write_text(GI4E.replace("220", "n/a") + GI4E)
    assert "line 1: 'n/a' is not a number" in lab.add(few, status=1)


def test_muct_is_read_with_its_columns_in_any_order(lab, few):
    header = "y36,x36,tag,x31,y31,x00,y00,name"
    (few / "muct.csv").write_text(f"{header}\n61,200.5,-1,100.5,64,1,2,a\n0,0,0,0,0,1,2,b")
    assert "MUCT marks the pupil as hidden" in lab.add(few)
    assert centres(lab) == FACE


def test_bioid_follows_its_header(lab, few):
    (few / "a.eye").write_text("#RX\tRY\tLX\tLY\n100.5\t64\t200.5\t61\n")
    lab.add(few)
    assert centres(lab) == FACE
