"""The faults that `annotator check` finds in the database itself."""

import re
import sqlite3
from contextlib import closing

import pytest

from annotator.db.tables import Frame
from tests.lab import SPOT, relabel


def test_check_names_what_is_wrong(any_lab, few):
    any_lab.add(few)
    first, second, _ = (any_lab.workspace.frames.path(frame.digest) for frame in any_lab.records(Frame))
    first.rename(first.with_name("stray"))
    second.write_bytes(b"rot")
    lines = any_lab.run("check", status=1).splitlines()
    assert re.search("a.png.* missing", lines[0])
    assert re.search("b.png.* damaged", lines[1])
    assert "stray" in lines[2]
    any_lab.add(few)
    first.with_name("stray").unlink()
    assert "Nothing is wrong" in any_lab.run("check")


@pytest.mark.sqlite
def test_check_names_broken_references_wrong_summaries_and_broken_models(lab, few):
    lab.add(few)
    relabel(lab.client(), 1, SPOT)
    with closing(sqlite3.connect(lab.workspace.home / "annotator.db")) as connection, connection:
        connection.execute("UPDATE tokens SET user_id = 9")
        connection.execute("UPDATE frames SET labelled = NOT labelled WHERE id < 3")
        connection.execute('UPDATE frames SET "index" = 4 WHERE id = 2')
        connection.execute("UPDATE models SET folder = 'gone'")
    *lines, model, total = lab.run("check", status=1).splitlines()
    assert lines == [
        "A row of tokens names a row of users that is gone.",
        "set: a.png: it counts as unlabelled, but its revisions say otherwise. Save it again.",
        "set: b.png, frame 4: it counts as labelled, but its revisions say otherwise. Save it again.",
    ]
    assert model.startswith("set: model 1 cannot be opened (The model's folder")
    assert total == "Error: Found 4 faults."
