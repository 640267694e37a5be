"""Random work by a team on two copies of a dataset, which they import into, erase from, version and share."""

import gzip
import os
import shutil
import zipfile
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule, run_state_machine_as_test

from benchmarks import services
from tests.lab import API, read_rows
from tests.machine.sites import FolderHub, RemoteHub, Site
from tests.machine.team import FAR, PATHS, Team, paths, places, selections

SUBJECTS = dict(zip(PATHS, ["1", "1", "Zoë", "11"], strict=True))
EYES = {"eye": {"only": 100}, "face": {"right": 60, "left": 200}}
SHARED = ("labels", "opinions", "subject", "note", "left_out")  # and the comments
subjects = st.sampled_from(sorted(set(SUBJECTS.values())))


def contents_of(folder):
    """Everything in the folder's files, with archives opened."""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        yield path.name.encode()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, archive.namelist())
        else:
            yield gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


class TwoSites(Team):
    def __init__(self, folder, blank, images, hub, database_url):
        super().__init__()
        self.folder, self.blank, self.images, self.hub = folder, blank, images, hub(folder)
        shutil.copytree(blank, folder / "first")
        self.site = Site(folder / "first", database_url)
        self.sites = [self.site]
        self.entered[self.site] = {}
        self.erased = {self.site: set()}  # paths
        # What the first site's erasures have ever deleted: frames, subjects, and what people had entered.
        self.erased_ever, self.erased_subjects, self.forgotten = set(), set(), set()
        self.erased_revisions = set()
        self.pushed, self.pushed_entries, self.pusher = {}, {}, None

    def teardown(self):
        for site in self.sites:
            site.lab.close()

    def import_table(self, rows, *options):
        source = self.folder / f"import-{next(self.numbers)}"
        shutil.copytree(self.images, source)
        (source / "labels.csv").write_text("\n".join(["image,subject,eye,state,x,y,rx,ry", *rows]), encoding="utf-8")
        for unnamed in (path for path in PATHS if not any(row.startswith(path) for row in rows)):
            (source / unnamed).unlink()
        return self.site.run("import", source, "--dataset", "set", *options)

    @initialize(kind=st.sampled_from(["eye", "eye", "face"]), overlap=st.sampled_from([100, 100, 0]))
    def begin(self, kind, overlap):
        self.eyes, self.shares = EYES[kind], {"overlap": overlap, "blind": 0}
        self.import_table([f"{path},{subject}" for path, subject in SUBJECTS.items()], "--kind", kind)
        self.site.client().post("/datasets/set/shares", data=self.shares)
        self.site.look()
        self.label_twice(PATHS[0], ["ann", "bob"], FAR)
        self.label_twice(PATHS[1], ["bob"], FAR)
        self.version_and_push()

    @rule(chosen=selections, subject=subjects)
    def give_subject(self, chosen, subject):
        assert all(frame.subject == subject for frame in self.edit("subject", subject, chosen, "subject"))

    @rule()
    def import_the_same_again(self):
        """It brings back what was erased, without its labels, and undoes no correction."""
        missing = set(PATHS) - set(self.site.frames)
        output = self.import_table([f"{path},{subject}" for path, subject in SUBJECTS.items()])
        assert f"Added {len(missing)} frame" in output
        self.expect([])
        assert not any(self.site.frames[path].labels for path in missing)
        self.unshared[self.site] |= missing
        self.erased[self.site] = set()

    @rule(path=paths, place=places)
    def import_a_label(self, path, place):
        if self.has(path):
            drawn = self.draw(place, self.eyes)
            self.import_table([f"{path},,{eye.replace('only', '')},open,{x},99,9,9" for eye, x in drawn.items()])
            self.expect([path], "labels")
            assert {eye: label.x for eye, label in self.site.frames[path].labels.items()} == drawn
            self.entered[self.site] |= dict.fromkeys(drawn.values(), path)

    @precondition(lambda self: self.site is self.sites[0])
    @rule(subject=subjects)
    def erase(self, subject):
        site = self.site
        theirs = {path for path, frame in site.frames.items() if frame.subject == subject}
        if not theirs or theirs == set(site.frames):
            return
        self.erased_revisions |= {(path, each.created_at) for path, each in site.revisions() if path in theirs}
        assert f"Erased {len(theirs)} frame" in site.run("erase", subject, "--dataset", "set", "--yes")
        before = site.look()
        assert site.frames == {path: frame for path, frame in before.items() if path not in theirs}
        self.erased[site] |= theirs
        self.erased_ever |= theirs
        self.erased_subjects.add(subject)
        gone = {what for what, path in self.entered[site].items() if path in theirs}
        self.forgotten |= gone
        self.entered[site] = {what: path for what, path in self.entered[site].items() if what not in gone}
        self.steps = [kept for step in self.steps if (kept := self.without(step, theirs, subject))]

    def without(self, step, theirs, subject):
        """A change can still be undone for the other frames, unless that would name the subject."""
        if step.site is not self.site:
            return step
        pairs = [(old.subject, step.after[path].subject) for path, old in step.before.items()]
        if any(old != new and subject in (old, new) for old, new in pairs) or set(step.before) <= theirs:
            return None
        return replace(step, before={path: old for path, old in step.before.items() if path not in theirs})

    @rule()
    def version_and_push(self):
        """Takes over whatever the other site has pushed first, as git makes one do."""
        if self.pusher not in (None, self.site):
            self.pull_and_restore()
        result = self.hub.version(self.site, f"v{next(self.numbers)}")
        if result.exit_code and self.erased_ever and "Run `annotator restore`" in result.output:
            # A colleague's labels were left out while their frame was erased, and it has been imported again since.
            self.site.run("restore")
            self.site.look()
            result = self.hub.version(self.site, f"v{next(self.numbers)}")
        assert result.exit_code == 0, result.output
        self.hub.push(self.site)
        self.expect([])
        self.pusher, self.pushed, self.pushed_entries = self.site, self.site.frames, dict(self.entered[self.site])
        self.unshared[self.site] = set()
        self.check_that_erased_is_not_in(contents_of(self.site.root / "snapshots"))

    @precondition(lambda self: self.pusher is not self.site)
    @rule()
    def pull_and_restore(self):
        site = self.site
        self.hub.pull(site)
        output = site.run("restore")
        before = site.look()
        assert f"added {len(site.frames) - len(before)} frame" in output
        is_first = site is self.sites[0]
        arrived = {what: path for what, path in self.pushed_entries.items() if path in site.frames}
        self.entered[site] |= {
            what: path for what, path in arrived.items() if not (is_first and what in self.forgotten)
        }
        for path, frame in site.frames.items():
            theirs = self.pushed.get(path)
            if theirs and path not in self.unshared[site] and path not in self.erased_ever:
                assert [getattr(frame, name) for name in SHARED] == [getattr(theirs, name) for name in SHARED]
                assert set(frame.comments) == set(theirs.comments)
        self.pusher = site

    @rule(erases=subjects | st.none(), imports_again=st.booleans())
    def hand_over(self, erases=None, imports_again=False):
        if erases and self.site is self.sites[0]:
            self.erase(erases)
        if imports_again:
            self.import_the_same_again()
        self.version_and_push()
        self.go_to_the_other_site()
        self.pull_and_restore()

    @rule()
    def go_to_the_other_site(self):
        if len(self.sites) == 1:
            self.hub.clone(self.blank, self.folder / "second")
            self.sites.append(second := Site(self.folder / "second"))
            self.site, self.entered[second], self.erased[second] = second, {}, set()
            self.pull_and_restore()
            second.client().post("/datasets/set/shares", data=self.shares)
        else:
            self.site = self.sites[1 - self.sites.index(self.site)]

    @rule()
    def export(self):
        site = self.site
        folder = site.export()
        exported = {
            (row["image"].split("/")[-1], row.get("eye", "only")): row for row in read_rows(folder / "labels.csv")
        }
        found = {
            key: (float(row["x"]), row.get("labeller"), "reviewed" in row)
            for key, row in exported.items()
            if "x" in row
        }
        assert found == {
            (path, eye): (pytest.approx(label.x), label.labeller, label.approved)
            for path, frame in site.frames.items()
            for eye, label in frame.labels.items()
            if not frame.left_out
        }
        for made in (folder, *self.hub.exports(site)):
            self.check_that_erased_is_not_in(contents_of(made))
        assert site.invoke("check").exit_code == 0

    def check_that_erased_is_not_in(self, contents):
        if self.site is not self.sites[0]:
            return
        erased = self.erased[self.site]
        secrets = [path.encode() for path in erased] + [(self.images / path).read_bytes() for path in erased]
        self.erased_subjects -= {frame.subject for frame in self.site.frames.values()}  # The name is in use again.
        if "Zoë" in self.erased_subjects:
            secrets.append("Zoë".encode())
        assert not [secret[:40] for content in contents for secret in secrets if secret in content]

    @invariant()
    def nothing_erased_comes_out(self):
        if self.site is self.sites[0] and self.erased_ever:
            assert not self.erased[self.site] & set(self.site.frames)
            # By time, not by shape: once a frame is back, a colleague's new approval of its old label may arrive.
            assert not self.erased_revisions & {(path, each.created_at) for path, each in self.site.revisions()}
            assert not self.forgotten & {each.text for frame in self.site.frames.values() for each in frame.comments}
            pages = [f"/datasets/set{tab}" for tab in ("", "/quality", "/frames")]
            addresses = [*pages, f"{API}/frames", f"{API}/labels.csv"]
            self.check_that_erased_is_not_in([self.site.client().get(address).data for address in addresses])


@pytest.fixture
def new_machine(tmp_path_factory, blank, eyes):
    images = tmp_path_factory.mktemp("images")
    for path, image in zip(PATHS, sorted(eyes.rglob("*.png")), strict=False):
        shutil.copy(image, images / path)
    return lambda hub, database_url=None: TwoSites(tmp_path_factory.mktemp("run"), blank, images, hub, database_url)


@pytest.mark.slow
@pytest.mark.parametrize(("database", "runs"), [("sqlite", 7), ("postgresql", 3)])
def test_a_team_loses_misplaces_and_leaks_nothing(request, new_machine, database, runs):
    """RANDOM_RUNS=N tries so many fresh sequences in place of the usual ones."""
    server = request.getfixturevalue("postgresql") if database == "postgresql" else None
    fresh = int(os.environ.get("RANDOM_RUNS", 0))
    chosen = settings(
        max_examples=fresh or runs,
        derandomize=not fresh,
        stateful_step_count=60,
        phases=[Phase.generate],  # Shrinking would take hours.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: new_machine(FolderHub, server and services.new_database(server)), settings=chosen)


@pytest.mark.slow
def test_the_same_holds_through_git_and_a_dvc_remote(new_machine):
    """One fixed sequence, since each version takes seconds."""
    team = new_machine(RemoteHub)
    try:
        team.begin("eye", overlap=100)
        team.go_to_the_other_site()
        team.label("cat", PATHS[2], 0, is_stale=False, insists=False, one_eye=False)
        team.send_back("rev", PATHS[0])
        team.hand_over()
        team.erase("Zoë")
        team.export()
        team.nothing_erased_comes_out()
        team.nothing_entered_vanishes()
        team.review_is_in_step()
    finally:
        team.teardown()


def test_copies_agree_on_an_opinion_that_both_took_back_and_one_restored(new_machine):
    team = new_machine(FolderHub)
    try:
        team.begin("eye", overlap=100)
        for _ in range(2):
            team.go_to_the_other_site()
            team.take_back("bob")
        team.undo_several(1)
        for _ in range(3):
            team.hand_over()
        assert all(site.frames[PATHS[0]].opinions for site in team.sites)
    finally:
        team.teardown()
