import re

from annotator.db.tables import Frame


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
