"""What the names of points and classes are taken to mean, and what a ring that is partly hidden gives."""

import numpy as np
import pytest
from PIL import Image

from ml.pupil import Ellipse

PUPIL = Ellipse(70, 55, 14, 14, 0)
CENTRE, LIDS = [(70, 55)], [(75, 25), (130, 60), (75, 90), (20, 60)]
WHOLE = pytest.approx((70, 55, 14, 14), abs=0.01)


def ring(count, ellipse=PUPIL):
    """Clockwise from the top."""
    return np.roll(ellipse.outline(4 * count), count, axis=0)[::4].round(3).tolist()


def numbered(stem, count):
    return " ".join(f"{stem}{number}" for number in range(1, count + 1))


def project(lab, names, *frames, individuals=None):
    """Write a DeepLabCut file with a row of points for each frame. A point that is None is not labelled."""
    (folder := lab.scratch / "project").mkdir(exist_ok=True)
    names = names.split()
    rows = [["scorer", *["me"] * 2 * len(names)]]
    rows += [["individuals", *np.repeat(individuals, 2)]] if individuals else []
    rows += [["bodyparts", *np.repeat(names, 2)], ["coords", *"xy" * len(names)]]
    for number, points in enumerate(frames):
        Image.new("L", (160, 120), number).save(folder / f"{number}.png")
        rows.append([f"{number}.png", *(value for point in points for value in point or ("", ""))])
    (folder / "CollectedData_me.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return folder


def found(lab):
    rows = lab.rows("set", "--no-images")
    return [tuple(float(row[name]) for name in ("x", "y", "rx", "ry") if name in row) for row in rows]


@pytest.mark.parametrize(
    ("names", "points"),
    [
        (f"Pupil {numbered('edge', 8)}", CENTRE + ring(8)),
        ("center_pupil dorsal temporal ventral nasal", CENTRE + ring(4)),
        (f"{numbered('p', 8)} {numbered('e', 4)}", ring(8) + LIDS),
        (f"{numbered('upperlid', 6)} {numbered('Point', 4)}", LIDS + LIDS[:2] + ring(4)),
        (f"{numbered('pupil', 6)} {numbered('cr', 6)} {numbered('eye', 4)}", ring(6) + LIDS[:2] * 3 + LIDS),
        ("Dpupil DRpupil Rpupil RVpupil Vpupil VLpupil Lpupil LDpupil", ring(8)),
        ("pupilnorth pupileast pupilsouth pupilwest eyenorth eyeeast", ring(4) + LIDS[:2]),
        ("pupil_dorsonasal pupil_ventronasal pupil_ventrotemporal pupil_dorsotemporal", ring(8)[1::2]),
        ("pupil_a pupil_b pupil_c pupil_d pupil_e pupil_f", ring(6)),
        ("pupil_12oclock pupil_3oclock pupil_6oclock pupil_9oclock", ring(4)),
        ("pupil_top_centre pupil_inner pupil_bottom_centre pupil_outer pupil_mid", ring(4) + CENTRE),
        ("pupil pupil_left pupil_right", CENTRE + ring(4)[::-2]),
        ("pupil_centre pupil_nasal pupil_temporal", CENTRE + ring(4)[::-2]),
        ("Ymin Xmax Ymax Xmin", ring(4)),
        ("12 3 6 9 corner_l corner_r", ring(4) + LIDS[1::2]),
        (numbered("pupil", 5), CENTRE + ring(4)),
        (numbered("Pupille", 5) + " Nase", ring(5) + LIDS[:1]),
    ],
    ids=lambda value: value.split()[-1] if isinstance(value, str) else "",
)
def test_a_rim_is_known_by_the_names_that_labs_give_it(lab, names, points):
    lab.add(project(lab, names, points))
    assert found(lab) == [WHOLE]


def test_lids_around_a_centre_are_no_rim(lab):
    summary = lab.add(project(lab, "pupil top right bottom left", CENTRE + LIDS))
    assert found(lab) == [(70, 55)]
    assert "4 points" in summary and "top, right, bottom, left" in summary and "--map" in summary


def test_round_lids_that_stay_while_the_centre_moves_are_no_rim(lab):
    centres, lids = [(x, 55) for x in (66, 70, 74)], ring(4, Ellipse(70, 55, 44, 30, 0))
    lab.add(project(lab, "pupil top right bottom left", *([centre, *lids] for centre in centres)))
    assert found(lab) == centres
    rims = ([centre, *ring(4, Ellipse(*centre, 14, 14, 0))] for centre in centres)
    lab.add(project(lab, "pupil top right bottom left", *rims))
    assert found(lab) == [(*centre, 14, 14) for centre in centres]


def test_a_map_outweighs_the_guess_and_must_fit(lab):
    folder = project(lab, f"{numbered('p', 4)} {numbered('q', 5)} spot", LIDS + ring(5) + [(1, 1)])
    for entry, cause in (
        ("z*=rim", "'z*', which fits nothing in the labels. They have: p1, p2"),
        ("q*=edge", "'edge', which is no part. Choose from: pupil, centre, rim"),
        ("rim", "should be NAME=PART"),
    ):
        assert cause in lab.add(folder, "--map", entry, status=1)
    summary = lab.add(folder, "--map", "Q?=rim", "--map", "spot=ignore")
    assert found(lab) == [WHOLE]
    assert "Guessed" not in summary and "--map ignores these: spot" in summary
    assert "Guessed: p1, p2, p3, p4 as rim" in lab.add(folder, dataset="guessed")


def test_a_map_gives_sides_and_states(lab):
    folder = project(lab, "OS OD zu", [(100, 50), (40, 50), None], [None, None, (1, 1)])
    lab.add(folder, "--map", "os=left", "--map", "od=right_centre", "--map", "zu=left_closed")
    rows = [(row["eye"], row.get("x"), row.get("state")) for row in lab.rows()]
    assert rows == [("left", "100.0", None), ("right", "40.0", None), ("left", None, "closed"), ("right", None, None)]


def test_a_bad_ring_costs_only_its_own_label_and_is_counted(lab):
    def keeping(indices):
        return [point if index in indices else None for index, point in enumerate(ring(12))]

    on_a_line = [(10 + 9 * number, 50 + number % 2 / 100) for number in range(12)]
    scattered = ring(6) + ring(6, Ellipse(70, 55, 50, 45, 0))
    frames = keeping(range(4, 9)), [(150, 5), *ring(12)[1:]], keeping([0, 1]), keeping(range(4)), on_a_line, scattered
    summary = lab.add(project(lab, numbered("pupil", 12), *frames))
    assert found(lab) == [WHOLE, WHOLE, (), (), (), ()]
    reasons = {"1 point ": "far off", "2 points": "too few", "4 points": "too little", "24 points": "one ellipse"}
    lines = summary.splitlines()
    assert all(any(f": {count}" in line and why in line for line in lines) for count, why in reasons.items()), summary


def test_stray_points_stretch_no_ring_however_few_it_has(lab):
    one_of_four, two_of_eight = [*ring(4)[:3], (20, 100)], [(150, 5), (148, 9), *ring(8)[2:]]
    lab.add(project(lab, numbered("pupil", 4), one_of_four, [None, *one_of_four[1:]], ring(4, PUPIL.moved(150, 0))))
    assert found(lab) == [WHOLE, (), ()]
    summary = lab.add(project(lab, numbered("pupil", 8), ring(8), two_of_eight, [(0, 0), (-1, -1), *ring(8)[2:]]))
    assert (found(lab), "far off" in summary, "stand for no point" in summary) == ([WHOLE] * 3, True, True)


def test_two_arcs_between_the_lids_are_a_ring_and_the_rings_of_two_eyes_are_none(lab):
    arcs, small = ring(12)[2:5] + ring(12)[8:11], Ellipse(40, 55, 5, 5, 0)
    lab.add(project(lab, numbered("pupil", 16), ring(8, small) + ring(8, small.moved(80, 0))))
    assert found(lab) == [()]
    lab.add(project(lab, numbered("pupil", 6), arcs))
    assert found(lab) == [WHOLE]


@pytest.mark.parametrize(
    ("names", "points", "words", "entries"),
    [
        ("pupil_left pupil_right lid1 lid2", ring(4)[::-2] + LIDS[:2], "ends of one pupil", ["pupil_*=rim"]),
        ("1 2 3", [LIDS[3], *CENTRE, (130, 70)], "point (1, 2, 3)", ["2=centre"]),
        ("pupil1 pupil2", ring(4)[::2], "ends of one pupil", ["pupil1=rim", "pupil2=rim"]),
        ("no_pupil", CENTRE, "not clear", ["no_pupil=centre"]),
    ],
    ids=range(4),
)
def test_points_that_could_be_two_things_are_asked_about(lab, names, points, words, entries):
    folder = project(lab, names, points)
    assert words in lab.add(folder, status=1)
    lab.add(folder, *(f"--map={entry}" for entry in entries))
    assert found(lab) == [(70, 55)]


def test_two_numbered_pupils_are_a_face_if_a_map_says_so(lab):
    lab.add(project(lab, "pupil1 pupil2", [(40, 50), (100, 50)]), "--map=pupil1=pupil", "--map=pupil2=pupil")
    assert found(lab) == [(100, 50), (40, 50)]


def test_the_rings_of_two_individuals_are_two_pupils(lab):
    names, points = f"{numbered('pupil', 4)} " * 2, ring(4, PUPIL.moved(50, 0)) + ring(4)
    lab.add(project(lab, names, points, individuals=["one"] * 4 + ["two"] * 4))
    assert found(lab) == [(120, 55, 14, 14), (70, 55, 14, 14)]
