"""Predicting from files straight to a table."""

import shutil
import zipfile


def test_two_cores_give_the_same_table_from_a_zip_and_name_a_bad_file(lab, eyes):
    archive = shutil.make_archive(lab.scratch / "eyes", "zip", eyes)
    tables = []
    for threads in (1, 2):
        lab.run("predict", archive, "--threads", threads, "--output", "out.csv")
        tables.append((lab.root / "out.csv").read_text())
    assert tables[0] == tables[1]
    with zipfile.ZipFile(archive, "a") as more:
        more.writestr("bad.png", b"broken")
    assert "bad.png: it is corrupt" in lab.run("predict", archive, "--threads", 2, "--output", "out.csv", status=1)
    assert (lab.root / "out.csv").read_text() == tables[0]
