"""A team that labels and reviews one copy of a dataset, each step checked against what it should have done."""

import itertools
import re
import secrets
from collections import defaultdict
from dataclasses import dataclass, replace

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.lab import API, ids, send
from tests.machine.sites import ROLES, Comment, Label, Site, labels_in

PATHS = [f"frame-{letter}.png" for letter in "abcd"]
FAR = 40  # pixels between the two places at which people put a pupil
EVER = ["2000-01-01T00:00", "2100-01-01T00:00"]
REVIEW = ("requeued", "disputed", "awaits_opinion", "assignee")

paths, people, reviewers = (st.sampled_from(each) for each in (PATHS, list(ROLES), ["rev", "owner"]))
selections = st.lists(paths, min_size=1, unique=True)
places = st.sampled_from([0, FAR])
# Whether the person acts on the frame as they last loaded it, though it may have changed since.
staleness = st.sampled_from([False, False, True])


@dataclass
class Tab:
    """A frame as one person's screen has it."""

    detail: dict
    seen: dict
    last_save: str | None = None


@dataclass
class Step:
    site: Site
    name: str
    before: dict  # the states of the frames that it changed
    after: dict
    save: dict | None = None  # which undoes it
    edit: int | None = None


def count_in(message):
    return int(re.search(r"(\d+) frame", message)[1])


def differ(first, second):
    return abs(first - second) > FAR / 2


class Team(RuleBasedStateMachine):
    site: Site
    eyes: dict  # where each lies

    def __init__(self):
        super().__init__()
        self.numbers = itertools.count(1)
        self.tabs, self.steps = {}, []
        self.entered = {}  # by site: the path of each `x` and comment that a person has put in
        self.unshared = defaultdict(set)  # by site: the frames that have been worked on since it last pushed

    def draw(self, place, eyes):
        return {eye: self.eyes[eye] + place + next(self.numbers) / 128 for eye in eyes}

    def has(self, path):
        return path in self.site.frames

    def pick(self, path, suits):
        """Returns that frame if it suits a step, or else another that does, so that few steps are idle."""
        fitting = [each for each, frame in self.site.frames.items() if suits(frame)]
        return path if path in fitting else next(iter(fitting), None)

    def is_labelled(self, frame):
        return len(frame.labels) == len(self.eyes)

    def tab(self, name, path, is_stale):
        key = self.site, name, self.site.ids[path]
        if not is_stale or key not in self.tabs:
            detail = self.site.detail(path, name)
            self.tabs[key] = Tab(detail, labels_in(detail))
        return self.tabs[key]

    def save(self, name, tab, drawn=None, **more):
        """Sends a save twice, as a poor network does. Returns it, and its outcome."""
        path, comments = tab.detail["path"], tab.detail["comments"]
        ellipses = {eye: {"cx": x, "cy": 99, "rx": 9, "ry": 9, "angle": 0} for eye, x in (drawn or {}).items()}
        save = {
            "id": secrets.token_hex(8),
            "frame": tab.detail["id"],
            "base": tab.detail["version"],
            "follows": tab.last_save,
            "last_comment": comments[-1]["id"] if comments else 0,
            "eyes": {eye: {"state": "open", "ellipse": ellipse} for eye, ellipse in ellipses.items()},
        } | more
        first, second = send(self.site.client(name), save, save)
        assert first["status"] == second["status"] != "refused", (first, second)
        self.entered[self.site] |= dict.fromkeys([*(drawn or {}).values(), *filter(None, [more.get("flag")])], path)
        self.unshared[self.site].add(path)
        if first["status"] == "saved":
            tab.last_save = save["id"]
        return save, first

    def expect(self, allowed, *columns):
        """Looks again, and checks that nothing changed but these columns of these frames. Returns what changed."""
        before, after = self.site.look(), self.site.frames
        self.unshared[self.site].update(path for path, old in before.items() if old != after[path])
        for path, old in before.items():
            free = {name: getattr(after[path], name) for name in columns} if path in allowed else {}
            assert after[path] == replace(old, **free), path
        return {path: old for path, old in before.items() if old != after[path]}

    def remember(self, name, changed, save=None, edit=None):
        undoing = save and {"frame": save["frame"], "base": save["base"], "undoes": save["id"]}
        self.steps.append(
            Step(self.site, name, changed, {path: self.site.frames[path] for path in changed}, undoing, edit)
        )

    def prevail(self, name, tab, save, outcome, insists):
        """Meets a conflict, which must change nothing, with "Use mine" or "Keep theirs"."""
        self.expect([])
        if insists:
            save = save | {"id": secrets.token_hex(8), "replaces": outcome["version"]}
            assert send(self.site.client(name), save)[0]["status"] == "saved"
            tab.last_save = save["id"]
            return save
        return None

    def check_send_backs(self, name, path, tab, old):
        """A comment that sent the frame back is resolved only by somebody who had it on screen."""
        shown = {each["comment"] for each in tab.detail["comments"]}
        for was, now in zip(old.comments, self.site.frames[path].comments, strict=False):
            if was.is_open and not now.is_open:
                assert was.text in shown or was.by == name
            if was.sends_back and was.text in shown:
                assert not now.is_open

    @rule(path=paths, reviewer=reviewers, labeller=people, meanwhile=st.integers(0, 2), insists=st.booleans())
    def work_at_once(self, path, reviewer, labeller, meanwhile, insists):
        """A reviewer and a labeller both have the frame on screen while somebody else acts on it."""
        if path := self.pick(path, self.is_labelled):
            for name in (reviewer, labeller):
                self.tab(name, path, is_stale=False)
            if meanwhile:
                self.label("cat", path, FAR, is_stale=False, insists=False, one_eye=meanwhile == 1)
            else:
                self.send_back("owner", path)
            self.approve(reviewer, path, is_stale=True, insists=insists, takes_other=False)
            self.label(labeller, path, 0, is_stale=True, insists=insists, one_eye=True)

    @rule(name=people, path=paths, place=places, is_stale=staleness, insists=st.booleans(), one_eye=st.booleans())
    def label(self, name, path, place, is_stale, insists, one_eye):
        if not self.has(path):
            return None
        tab, old = self.tab(name, path, is_stale), self.site.frames[path]
        drawn = self.draw(place, list(self.eyes)[:1] if one_eye and tab.seen else self.eyes)
        is_second = tab.detail.get("second", False)
        save, outcome = self.save(name, tab, drawn, second=is_second)
        makers = {label.labeller for label in old.labels.values()}
        if is_second and self.is_labelled(old) and name not in makers:
            return self.check_opinion(name, path, drawn, save, outcome)
        kept = old.labels
        if not is_second:
            is_changed = any(label != tab.seen.get(eye) for eye, label in old.labels.items())
            assert (outcome["status"] == "conflict") == is_changed
        if outcome["status"] == "conflict":
            if not (save := self.prevail(name, tab, save, outcome, insists)):
                return None
            kept = old.labels | tab.seen
        elif any(old.labels[eye].approved for eye in drawn if eye in old.labels):
            assert "was approved, so yours goes to review" in outcome["message"]
        self.remember(name, self.expect([path], "labels", "comments", *REVIEW), save)
        new = self.site.frames[path]
        assert new.labels == kept | {eye: Label(x, name) for eye, x in drawn.items()}
        assert new.disputed >= old.disputed
        assert all(comment in new.comments for comment in old.comments if not comment.sends_back)
        self.check_send_backs(name, path, tab, old)
        tab.seen = new.labels
        return None

    def check_opinion(self, name, path, drawn, save, outcome):
        assert outcome["status"] == "saved"
        self.remember(name, self.expect([path], "opinions", "disputed", "awaits_opinion"), save)
        new = self.site.frames[path]
        assert all(new.opinions[name, eye] == x for eye, x in drawn.items())
        assert not new.awaits_opinion
        assert new.disputed or not any(differ(new.labels[eye].x, x) for eye, x in drawn.items())

    @rule(path=paths, pair=st.permutations(["ann", "bob", "cat"]), place=places)
    def label_twice(self, path, pair, place):
        """Two people's labels of one frame would otherwise be rare."""
        for name, where in zip(pair, (0, place), strict=False):
            self.label(name, path, where, is_stale=False, insists=False, one_eye=False)

    @rule(name=people, place=places)
    def work_on_the_queue(self, name, place):
        """Takes the next frame, which must be one for this person, and a send-back if they have any."""
        frames = self.site.frames
        details = self.site.client(name).get(f"{API}/queue?count=9").json["frames"]
        self.site.client(name).post(f"{API}/leases", json={"frames": []})
        mine = {path for path, frame in frames.items() if frame.assignee in (None, name) and not frame.left_out}
        again = {path for path in mine if frames[path].requeued}
        to_label = {path for path in mine if not self.is_labelled(frames[path])}
        assert {detail["path"] for detail in details[: len(again)]} == again
        assert sorted(detail["path"] for detail in details if not detail.get("second")) == sorted(again | to_label)
        if details:
            self.tabs[self.site, name, details[0]["id"]] = Tab(details[0], labels_in(details[0]))
            self.label(name, details[0]["path"], place, is_stale=True, insists=False, one_eye=False)

    @rule(name=people, path=paths)
    def confirm(self, name, path):
        if path := self.pick(path, lambda frame: frame.requeued and self.is_labelled(frame)):
            save, _ = self.save(name, self.tab(name, path, is_stale=False), checked=True)
            self.remember(name, self.expect([path], "comments", "requeued", "assignee"), save)
            assert not self.site.frames[path].requeued

    @rule(name=people, path=paths, is_stale=staleness)
    def flag(self, name, path, is_stale):
        if self.has(path):
            old, text = self.site.frames[path], f"remark {next(self.numbers)}"
            save, _ = self.save(name, self.tab(name, path, is_stale), flag=text)
            self.remember(name, self.expect([path], "comments"), save)
            assert self.site.frames[path].comments == (*old.comments, Comment(name, text))

    @rule(name=reviewers, path=paths)
    def send_back(self, name, path):
        if not (path := self.pick(path, self.is_labelled)):
            return
        old = self.site.frames[path]
        tab, text = self.tab(name, path, is_stale=False), f"again {next(self.numbers)}"
        save, _ = self.save(name, tab, flag=text, send_back=True)
        self.remember(name, self.expect([path], "labels", "comments", "requeued", "assignee"), save)
        new = self.site.frames[path]
        assert new.labels == {eye: replace(label, approved=False) for eye, label in old.labels.items()}
        assert (new.requeued, new.comments[-1]) == (True, Comment(name, text))
        tab.seen = new.labels

    @rule(name=reviewers, path=paths, is_stale=staleness, insists=st.booleans(), takes_other=st.booleans())
    def approve(self, name, path, is_stale, insists, takes_other):
        path = self.pick(path, self.is_labelled)
        if not path or len((tab := self.tab(name, path, is_stale)).seen) < len(self.eyes):
            return
        old, other = self.site.frames[path], tab.detail["other"] if takes_other and not is_stale else None
        save, outcome = self.save(name, tab, approve=True, eyes=other["eyes"] if other else {})
        shown = {eye: label.x for eye, label in tab.seen.items()}
        assert (outcome["status"] == "conflict") == (shown != {eye: label.x for eye, label in old.labels.items()})
        if outcome["status"] == "conflict" and not (save := self.prevail(name, tab, save, outcome, insists)):
            return
        self.remember(name, self.expect([path], "labels", "comments", *REVIEW), save)
        new = self.site.frames[path]
        taken = {eye: pupil["centre"][0] for eye, pupil in other["eyes"].items()} if other else {}
        assert {eye: (label.x, label.approved) for eye, label in new.labels.items()} == {
            eye: (x, True) for eye, x in (shown | taken).items()
        }
        assert not new.disputed
        self.check_send_backs(name, path, tab, old)
        tab.seen = new.labels

    @rule(path=paths, position=st.sampled_from([0, -1]))
    def resolve(self, path, position):
        if path := self.pick(path, lambda frame: any(comment.is_open for comment in frame.comments)):
            flag = [each for each in self.site.detail(path)["comments"] if each["is_open"]][position]
            self.site.client("rev").post(f"/datasets/set/flags/{flag['id']}/resolve")
            self.expect([path], "comments", "requeued", "assignee")
            new = self.site.frames[path]
            assert Comment(flag["by"], flag["comment"], is_open=False) in new.comments
            if flag["comment"].startswith("again"):
                assert new.requeued == any(comment.is_open and comment.sends_back for comment in new.comments)

    def edit(self, action, value, chosen, *columns, **more):
        """Changes many frames, and checks the count in the message. Returns the states of those that were chosen."""
        chosen = [
            path for path in chosen if self.has(path) and self.site.frames[path].left_out == (action == "bring back")
        ]
        request = {"action": action, "value": value, "frames": [self.site.ids[path] for path in chosen]} | more
        answer = self.site.client().post(f"{API}/edits", json=request)
        if answer.status_code == 400:
            assert answer.json["error"] == "That selects no frame."
            assert not self.expect([])
            return [self.site.frames[path] for path in chosen]
        changed = self.expect(PATHS if action == "take back" else chosen, *columns)
        assert count_in(answer.json["message"]) == len(changed)
        self.remember("owner", changed, edit=answer.json["edit"])
        return [self.site.frames[path] for path in chosen]

    @rule(chosen=selections, name=st.sampled_from(["ann", "bob", ""]))
    def assign(self, chosen, name):
        self.site.client("bob")
        self.site.client("ann")
        assert all(frame.assignee == (name or None) for frame in self.edit("assign", name, chosen, "assignee"))

    @rule(chosen=selections)
    def queue_again(self, chosen):
        assert all(frame.requeued for frame in self.edit("queue", "", chosen, "requeued"))

    @rule(path=paths)
    def leave_out_or_bring_back(self, path):
        if self.has(path) and self.site.frames[path].left_out:
            assert not self.edit("bring back", "", [path], "left_out", filter="left_out=1")[0].left_out
        else:
            assert all(frame.left_out for frame in self.edit("leave out", "", [path], "left_out"))

    @rule(chosen=selections, text=st.sampled_from(["1", "11", ""]))
    def give_attribute(self, chosen, text):
        assert all(frame.note == (text or None) for frame in self.edit("attribute", f"note={text}", chosen, "note"))

    @rule(chosen=selections)
    def approve_many(self, chosen):
        for frame in self.edit("approve", "", chosen, "labels", "comments", "requeued", "disputed", "assignee"):
            assert all(label.approved for label in frame.labels.values())
            assert not self.is_labelled(frame) or not (frame.disputed or frame.requeued)

    @rule(name=people)
    def take_back(self, name):
        before = self.site.frames
        self.edit("take back", name, [], "labels", "opinions", "comments", *REVIEW, span=EVER)
        for path, frame in self.site.frames.items():
            assert name not in {label.labeller for label in frame.labels.values()}
            assert frame.opinions == {key: x for key, x in before[path].opinions.items() if key[0] != name}

    @rule(name=people, path=paths, reviewer=reviewers, action=st.sampled_from(["take back", "approve", "send back"]))
    def decide_and_undo(self, name, path, reviewer, action):
        count = len(self.steps)
        if action == "take back":
            self.take_back(name)
        elif action == "approve":
            self.approve(reviewer, path, is_stale=False, insists=False, takes_other=name == "ann")
        else:
            self.send_back(reviewer, path)
        if len(self.steps) > count:
            self.undo(1)

    @rule(count=st.integers(1, 6))
    def undo_several(self, count):
        for _ in range(min(count, sum(step.site is self.site for step in self.steps))):
            self.undo(1)

    @precondition(lambda self: any(step.site is self.site for step in self.steps))
    @rule(back=st.integers(1, 6))
    def undo(self, back):
        """An undo restores everything. If the frame has changed since, it at least spares the later label."""
        step = [step for step in self.steps if step.site is self.site][-back:][0]
        self.steps = [other for other in self.steps if other is not step]
        client = self.site.client(step.name)
        if step.save:
            undoing = step.save | {"id": secrets.token_hex(8)}
            first, second = send(client, undoing, undoing)
            assert first["status"] == second["status"]
            self.tabs.pop((self.site, step.name, step.save["frame"]), None)
        else:
            client.post(f"{API}/edits/{step.edit}/undo")
        before = self.site.look()
        self.unshared[self.site].update(step.before)
        for path, frame in self.site.frames.items():
            if path not in step.before:
                assert frame == before[path]
            elif before[path] == step.after[path]:
                assert frame == step.before[path]
            else:
                later = {
                    eye: label
                    for eye, label in before[path].labels.items()
                    if label != step.after[path].labels.get(eye)
                }
                assert frame.labels == frame.labels | later

    @invariant()
    def nothing_entered_vanishes(self):
        kept = {revision.x: path for path, revision in self.site.revisions()}
        for what, path in self.entered[self.site].items():
            if isinstance(what, str) and what not in {comment.text for comment in self.site.frames[path].comments}:
                history = self.site.client().get(f"/datasets/set/frames/{self.site.ids[path]}/history").text
                assert re.search(rf"{what}</td>\s*<td.*</td>\s*<td>undone", history)
            elif not isinstance(what, str):
                assert kept[what] == path

    @invariant()
    def review_is_in_step(self):
        for frame in self.site.frames.values():
            assert frame.requeued or not any(comment.is_open and comment.sends_back for comment in frame.comments)
            assert self.is_labelled(frame) or not (frame.disputed or frame.awaits_opinion)

    @invariant()
    def labels_are_their_makers(self):
        makers = {}
        for _, revision in self.site.revisions():
            if revision.x is not None:
                assert makers.setdefault(revision.x, revision.labeller) == revision.labeller

    @invariant()
    def counts_are_true(self):
        client, shown = self.site.client(), {p: frame for p, frame in self.site.frames.items() if not frame.left_out}
        labelled = {path: frame for path, frame in shown.items() if self.is_labelled(frame)}
        status = client.get(API).json
        assert (status["frames"], status["labelled"]) == (len(shown), len(labelled))
        expected = {
            "disputed": [path for path, frame in labelled.items() if frame.disputed],
            "sent back": [path for path, frame in labelled.items() if frame.requeued],
            "flagged": [path for path, frame in shown.items() if any(each.is_open for each in frame.comments)],
        }
        for name, wanted in expected.items():
            assert ids(client, f"review={name}") == sorted(self.site.ids[path] for path in wanted)
