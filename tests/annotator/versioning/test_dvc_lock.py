import pytest

from annotator.errors import UserError
from annotator.versioning.dvc_lock import is_on_disk, locked_snapshot
from tests.lab import run


@pytest.mark.slow
def test_a_hidden_file_leaves_a_snapshot_the_locked_one_and_any_other_does_not(lab, few):
    lab.add(few)
    run("dvc", "repro", "snapshot")
    hashes = locked_snapshot(lab.root, "set")
    (lab.root / "snapshots/set/.DS_Store").write_text("x")
    assert is_on_disk(lab.workspace, "set", hashes)
    (lab.root / "snapshots/set/stray").write_text("x")
    assert not is_on_disk(lab.workspace, "set", hashes)
    (lab.root / ".dvc/config.local").write_text("[nonsense]\n")
    with pytest.raises(UserError, match="DVC cannot be used"):
        is_on_disk(lab.workspace, "set", hashes)
