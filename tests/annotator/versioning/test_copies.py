"""Several copies of a dataset. Snapshots go from one to another as files, as `dvc pull` would bring them."""

import secrets
import shutil

import pytest

from annotator.db.frames import frame_mark
from annotator.db.tables import Flag, Frame
from annotator.workspace import Workspace
from tests.copies import Copy
from tests.erasing import add_stack, files_with, pages_under
from tests.lab import API, SPOT, edit, ids, relabel, send

CLOSED, HIDDEN = {"state": "closed"}, {"state": "hidden"}


@pytest.fixture
def first(any_lab):
    return Copy(any_lab.workspace, any_lab.scratch)


@pytest.fixture
def clone(blank, tmp_path):
    copies = []

    def clone(giver):
        shutil.copytree(blank, root := tmp_path / f"copy-{len(copies)}")
        copies.append(Copy(Workspace(root, sqlite=True), tmp_path))
        copies[-1].take_in(giver)
        return copies[-1]

    yield clone
    for each in copies:
        each.close()


def save(client, frame, **more):
    base = client.get(f"{API}/frames/{frame}").json["version"]
    save_id = secrets.token_hex(8)
    assert send(client, {"id": save_id, "frame": frame, "base": base} | more)[0]["status"] == "saved"
    return save_id


def test_changes_to_the_guide_travel_and_no_text_is_lost(first, few, clone):
    first.add(few)
    first.write_guide("Ours.")
    second = clone(first)
    second.write_guide("Theirs.")
    first.pull(second)
    assert "changes to the guide" in first.snapshot(status=1)
    assert "guide is now the one from the snapshot" in first.take_in(second)
    assert first.guide() == "Theirs."

    first.write_guide("Blinks are closed.")
    second.write_guide("Glare is hidden.")
    assert "now has both texts" in first.take_in(second)
    assert "both texts" not in second.take_in(first)
    assert second.guide() == first.guide()
    assert "Blinks are closed." in second.guide()
    assert "Glare is hidden." in second.guide()

    second.write_guide("")
    assert "standard one again" in first.take_in(second)
    assert first.guide() is None


def test_flags_and_opinions_travel_and_keep_review_in_step(first, few, clone):
    first.add(few)
    for frame in (1, 2):
        relabel(first.client("ann", "labeller"), frame, SPOT)
    second = clone(first)
    ours, theirs = first.client(), second.client()
    save(theirs, 1, flag="too far left", send_back=True)
    save(second.client("bob", "labeller"), 2, eyes={"only": CLOSED}, second=True)
    assert "Added: 1 flag" in first.take_in(second)
    assert (ids(ours, "review=sent back"), ids(ours, "review=disputed")) == ([1], [2])
    assert first.client("ann").get(f"{API}/queue?count=1").json["frames"][0]["id"] == 1

    answer = save(theirs, 1, checked=True)
    first.pull(second)
    assert "changes to 1 flag" in first.snapshot(status=1)
    assert "Resolved: 1 flag" in first.take_in(second)
    assert (first.open_flags(), ids(ours, "review=sent back"), first.records(Frame)[0].assignee_id) == ([], [], None)

    save(theirs, 1, undoes=answer)
    save(theirs, 2, approve=True)
    assert "Opened again: 1 flag" in first.take_in(second)
    assert (ids(ours, "review=sent back"), ids(ours, "review=disputed")) == ([1], [])
    newcomer = clone(first).client()
    assert (ids(newcomer, "review=sent back"), ids(newcomer, "review=disputed")) == ([1], [])

    relabel(first.client("ann"), 3, SPOT)
    second.take_in(first)
    save(ours, 3, eyes={"only": CLOSED}, second=True)
    save(theirs, 3, approve=True)  # without having seen that opinion
    third = clone(first)
    first.take_in(second)
    second.take_in(third)
    third.take_in(second)  # whose snapshot has the opinion by now, after the approval
    copies = (first, second, third, clone(first))
    assert [ids(each.client(), "review=disputed") for each in copies] == [[3]] * 4
    second.take_in(first)
    second.take_in(third)
    save(theirs, 3, approve=True)
    for each in (first, third):
        each.take_in(second)
        assert ids(each.client(), "review=disputed") == []


@pytest.mark.parametrize("any_lab", ["sqlite"], indirect=True)
def test_among_three_copies_nothing_is_displaced_or_reverted_without_a_word(first, few, clone):
    first.add(few)
    second, third = clone(first), clone(first)
    ours, theirs = first.client(), second.client()

    relabel(theirs, 1, CLOSED)
    relabel(third.client(), 1, HIDDEN)
    first.take_in(second)
    assert "flagged with the label from here: 1 frame" in second.take_in(third)
    third.take_in(second)
    first.take_in(third)  # whose history has its own label first, which `first` has never seen
    assert [each.states()[0] for each in (first, second, third)] == ["closed"] * 3

    save(ours, 2, undoes=save(ours, 2, eyes={"only": SPOT}))
    relabel(theirs, 2, CLOSED)
    relabel(ours, 3, HIDDEN)
    save(theirs, 3, eyes={"only": HIDDEN}, approve=True)
    assert "flagged" not in first.take_in(second)
    assert (first.states(), ids(ours, "review=approved")) == (["closed", "closed", "hidden"], [3])

    edit(ours, "leave out", frames=[1])
    first.snapshot()
    edit(ours, "bring back", frames=[1], filter="left_out=1")
    edit(theirs, "leave out", frames=[1])
    assert "and left as here: 1 frame" in second.take_in(first)
    assert second.records(Frame)[0].left_out


@pytest.mark.parametrize("any_lab", ["sqlite"], indirect=True)
def test_a_user_is_the_same_in_any_case(first, few, clone):
    first.add(few)
    first.client("ann", "labeller")
    relabel((second := clone(first)).client("Ann", "labeller"), 1, SPOT)
    first.take_in(second)
    assert first.rows()[0]["labeller"] == "ann"
    assert "Ann" not in first.run("users")


def test_labels_of_a_subject_who_is_imported_again_arrive_and_what_was_erased_does_not(first, few, clone):
    (few / "labels.csv").write_text("image,subject,state,illness\na.png,ann,closed,flu\nb.png,ann,closed\nc.png,bob")
    first.add(few)
    save(first.client(), 1, flag="She blinks.")
    edit(first.client(), "attribute", "drug=secret", frames=[1])
    edit(first.client(), "leave out", frames=[1])
    second, third = clone(first), clone(first)
    first.run("erase", "ann", "--dataset", "set", "--yes")
    assert files_with(first.workspace.sync_state, frame_mark("a.png", 0).encode()) == []
    first.add(few / "a.png", "--subject", "ann")
    for frame in (1, 2):
        relabel(second.client(), frame, HIDDEN)
    edit(second.client(), "attribute", "gaze=up", frames=[1], filter="left_out=1")
    said = first.take_in(second)
    assert "What was erased is in snapshots/set and in DVC's cache. Clear it with `annotator purge" in said
    assert "added 0 frames and 1 revision." in said
    assert "Left out because of an erasure here: 1 frame, 3 revisions and 1 flag" in said
    assert [(row["image"], row.get("state"), row.get("illness")) for row in first.rows()] == [
        ("c.png", None, None),
        ("a.png", "hidden", None),
    ]
    assert (first.records(Flag), first.records(Frame)[-1].attributes) == ([], {"gaze": "up"})

    second.pull(first)
    second.snapshot(status=1)
    assert "erased 1 frame that this one still holds. Run `annotator erase ann --dataset set`" in second.take_in(first)
    assert "erased 1 frame that this one still holds" in third.take_in(second)
    first.add(few / "b.png", "--subject", "ann")
    assert "erased" not in second.take_in(first) + third.take_in(second)


@pytest.mark.parametrize("any_lab", ["sqlite"], indirect=True)
def test_a_file_that_has_lost_pages_in_one_copy_holds_up_neither(first, clone):
    add_stack(first)
    second = clone(first)
    first.run("erase", "s2", "--dataset", "set", "--yes")
    third = clone(first)
    relabel(second.client(), 2, CLOSED)
    first.take_in(second)
    assert (first.states(), pages_under(first.workspace.home)) == (["closed", "open"], {1, 3})
    relabel(first.client(), 4, HIDDEN)
    assert "erased 2 frames that this one still holds" in second.take_in(first)
    assert second.states() == ["open", "closed", "open", "hidden"]

    third.take_in(second)
    assert pages_under(third.export()) == {0, 1, 2, 3}
    assert "Nothing is wrong" in third.run("check")


def test_a_damaged_frame_is_named_and_leaves_the_snapshot_as_it_was(lab, few):
    def files():
        return {path: path.read_bytes() for path in lab.root.glob("snapshots/**/*") if path.is_file()}

    for name in ("a.png", "b.png"):
        before = files()
        lab.add(few / name)
        lab.workspace.frames.path(lab.records(Frame)[-1].digest).write_bytes(b"rot")
        said = lab.run("stage", "snapshot", "set", status=1)
        assert f"set: {name}: its stored file is missing or damaged" in said
        assert files() == before
        lab.add(few / name)  # as the message advises
        lab.run("stage", "snapshot", "set")
