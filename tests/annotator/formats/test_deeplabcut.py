"""DeepLabCut's projects, in and out. The consumers' test has HDF5 files that pandas wrote."""

import io
import pickle

import h5py
import numpy as np
import pytest
import yaml

from annotator.formats.pandas_hdf import NumberTable, read_hdf, write_hdf
from tests.annotator.formats.label_files import folder, placed

RING = {"pupil_top": (30, 10), "pupil_right": (40, 20), "pupil_bottom": (30, 30), "pupil_left": (20, 20)}
VALUES = [value for point in RING.values() for value in point]
LEVELS = "scorer", "bodyparts", "coords"
COLUMNS = [("me", part, axis) for part in RING for axis in "xy"]
LABELS = "labeled-data/v/CollectedData_me"
ANALYSIS = "videos/vDLC_resnet50_1000"
CROP = "cropping: true\nx1: 20\nx2: 120\ny1: 35\ny2: 95"


def as_csv(rows):
    return "\n".join(",".join(map(str, row)) for row in rows)


def labels(*rows):
    header = [[level, "", "", *names] for level, names in zip(LEVELS, zip(*COLUMNS, strict=True), strict=True)]
    return header + [["labeled-data", "v", f"{number}.png", *row] for number, row in enumerate(rows)]


def hdf(values):
    return write_hdf("df", NumberTable(COLUMNS, [("labeled-data", "v", "0.png")], np.array([values], float)), LEVELS)


def analysis(*likelihoods):
    columns = [("me", part, axis) for part in RING for axis in ("x", "y", "likelihood")]
    rows = [[n, *(v for point in RING.values() for v in (*point, chance))] for n, chance in enumerate(likelihoods)]
    return as_csv([*zip(LEVELS, *columns, strict=True), *rows])


def test_hdf5_is_read_without_a_csv_and_named_if_it_differs_from_one(lab):
    lab.add(folder(lab, "project", {"labeled-data/v/0.png": 1, f"{LABELS}.h5": hdf(VALUES)}))
    assert placed(lab) == [(30, 20, 10)]
    assert "other points" not in lab.add(folder(lab, "project", {f"{LABELS}.csv": as_csv(labels(VALUES))}))
    assert "other points" in lab.add(folder(lab, "project", {f"{LABELS}.h5": hdf(np.add(VALUES, 5))}))
    lab.add(lab.scratch / f"project/{LABELS}.h5")
    assert placed(lab) == [(35, 25, 10)]


def test_hdf5_that_is_damaged_or_leads_elsewhere_or_unpacks_to_much_is_refused(lab):
    (other := lab.scratch / "other.bin").write_bytes(np.array(VALUES, float).tobytes())
    files = {"is damaged": hdf(VALUES)[:900]}
    for words, options in {
        "is a link": {"shape": (1, 8), "external": [(other, 0, 64)]},
        "unpacks to": {"shape": (10**9, 8), "chunks": (1, 8)},
    }.items():
        with h5py.File(content := io.BytesIO(hdf(VALUES)), "a") as file:
            del file["df/block0_values"]
            file["df"].create_dataset("block0_values", dtype=float, **options)
        files[words] = content.getvalue()
    for words, content in files.items():
        assert words in lab.add(folder(lab, "bad", {"labeled-data/v/0.png": 1, f"{LABELS}.h5": content}), status=1)


@pytest.mark.parametrize("order", [range(10, -1, -1), [4, 2, 9, 3, 1, 5, 10, 0, 6, 8, 7]])
def test_columns_may_come_in_any_order(lab, order):
    rows = [[row[at] for at in order] for row in labels(VALUES)]
    lab.add(folder(lab, "project", {"labeled-data/v/0.png": 1, f"{LABELS}.csv": as_csv(rows)}))
    assert placed(lab) == [(30, 20, 10)]


def test_an_analysis_counts_from_its_crop_which_its_own_record_knows_best(lab):
    class Harmful:
        def __reduce__(self):
            return (lab.scratch / "ran").touch, ()

    project = folder(lab, "project", {"config.yaml": CROP, "videos/v.mp4": 1, f"{ANALYSIS}_filtered.csv": analysis(1)})
    for name, source in (("whole", project), ("part", project / "videos")):
        lab.add(source, dataset=name)
        assert placed(lab, "x y rx", "--predictions", dataset=name) == [(50, 55, 10)]
    record = {"data": {"config": Harmful(), "cropping": True, "cropping_parameters": [5, 100, 7, 90]}}
    lab.add(folder(lab, "project", {f"{ANALYSIS}_meta.pickle": pickle.dumps(record)}))
    assert (placed(lab, "x y rx", "--predictions"), (lab.scratch / "ran").exists()) == ([(35, 27, 10)], False)


def test_a_project_gives_its_labels_uncropped_and_its_videos_only_on_request(lab):
    files = {"config.yaml": CROP, "labeled-data/v/0.png": 1, f"{LABELS}.csv": as_csv(labels(VALUES))}
    summary = lab.add(project := folder(lab, "project", files | {"videos/v.mp4": 3, f"{ANALYSIS}.csv": analysis(1, 1)}))
    assert ("Added 1 frame and 1 label" in summary, "--every" in summary, placed(lab)) == (True, True, [(30, 20, 10)])
    assert "Added 3 frames" in lab.add(project, "--range", "0-")


def test_what_a_project_has_made_by_itself_is_left_out(lab):
    files = {"labeled-data/v/0.png": 1, f"{LABELS}.csv": as_csv(labels(VALUES)), "labeled-data/v/img0labeled.png": 2}
    stem = "videos/my_DLC_vDLC_resnet50_eyeshuffle1_"
    files |= {"videos/my_DLC_v.mp4": 1, f"{stem}900.csv": analysis(0.7), f"{stem}1000.csv": analysis(0.9)}
    summary = lab.add(
        folder(lab, "project", files | {f"{stem}1000_skeleton.csv": ",a_b\n,length\n0,1"}), "--range", "0-"
    )
    assert ("Added 2 frames" in summary, "Not imported: 3 files" in summary) == (True, True)
    assert placed(lab, "x confidence", "--predictions") == [(30, None), (30, 0.9)]


def test_two_peoples_labels_of_one_frame_are_not_averaged(lab):
    files = {"labeled-data/v/0.png": 1, f"{LABELS}.csv": as_csv(labels(VALUES))}
    other = {f"{LABELS}_too.csv": as_csv(labels(np.add(VALUES, 3)))}
    assert "'pupil_top' is given twice" in lab.add(folder(lab, "project", files | other), status=1)
    assert "repeats another" in lab.add(folder(lab, "project", dict.fromkeys(other, files[f"{LABELS}.csv"])))
    assert placed(lab) == [(30, 20, 10)]


def test_points_and_rows_that_give_nothing_are_counted(lab):
    rows = labels(VALUES, [""] * 8, [*VALUES[:-1], ""])
    images = {f"labeled-data/v/{number}.png": number for number in range(3)}
    summary = lab.add(folder(lab, "project", images | {f"{LABELS}.csv": as_csv(rows)}))
    assert ("row 5): it has no points" in summary, "row 6): it has only one of x and y" in summary) == (True, True)
    summary = lab.add(folder(lab, "analysis", {"videos/v.mp4": 2, f"{ANALYSIS}.csv": analysis(1, 0.1)}))
    assert ("4 points" in summary, "likelihood is under 0.6" in summary) == (True, True)


def test_each_individual_is_a_pupil_of_its_own(lab):
    def project(first, second):
        columns = [("me", individual, *rest) for individual in (first, second) for _, *rest in COLUMNS]
        header = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
        return folder(lab, "two", {"a.png": 1, "a.csv": as_csv([*header, ["a.png", *VALUES, *np.add(VALUES, 70)]])})

    lab.add(project("left_eye", "right_eye"))
    assert placed(lab, "eye x rx") == [("left", 30, 10), ("right", 100, 10)]
    assert "8 points" not in lab.add(project("one", "two"), "--map", "one=ignore", dataset="one")
    assert placed(lab, dataset="one") == [(100, 90, 10)]


def test_an_export_is_a_project_whose_settings_name_its_folders_and_points(lab):
    table = "image,x,y,rx,ry\na.b/é.png,30,20,10,10\nc.png,,,,"
    lab.add(folder(lab, "frames", {"a.b/é.png": 1, "c.png": 2, "labels.csv": table}))
    config = yaml.safe_load(((out := lab.export("set", "--format", "deeplabcut")) / "config.yaml").read_text())
    assert config["video_sets"] == {f"videos/{name}.mp4": {"crop": "0, 160, 0, 120"} for name in ("a.b", "images")}
    stored = read_hdf((out / f"labeled-data/a.b/CollectedData_{config['scorer']}.h5").read_bytes())
    assert stored.columns == [(config["scorer"], part, axis) for part in config["bodyparts"] for axis in "xy"]
    assert (stored.rows, stored.values[0, :4].tolist()) == ([("labeled-data", "a.b", "é.png")], [30, 20, 30, 10])
