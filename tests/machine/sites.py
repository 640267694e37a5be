"""A copy of the dataset with its team, what can be seen of it from outside, and the two ways to share it."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from annotator.db.tables import Frame, Revision, User
from annotator.workspace import Workspace
from tests.lab import API, Lab, run

ROLES = {"ann": "labeller", "bob": "labeller", "cat": "labeller", "rev": "reviewer", "owner": None}


@dataclass(frozen=True)
class Label:
    x: float  # Each that is drawn has its own.
    labeller: str | None
    approved: bool = False


@dataclass(frozen=True)
class Comment:
    by: str
    text: str
    is_open: bool = True

    @property
    def sends_back(self):
        return self.text.startswith("again")


@dataclass(frozen=True)
class FrameState:
    labels: dict  # by eye
    opinions: dict  # the `x` by person and eye
    comments: tuple
    subject: str | None
    note: str | None  # an attribute
    assignee: str | None = None
    left_out: bool = False
    requeued: bool = False
    disputed: bool = False
    awaits_opinion: bool = False


def labels_in(detail):
    return {
        eye: Label(label["pupil"]["centre"][0], label["labeller"], label["reviewed"])
        for eye, label in detail["labels"].items()
    }


class Site:
    def __init__(self, root, database_url=None):
        self._environment = {"ANNOTATOR_DATABASE_URL": database_url} if database_url else {}
        self.root, self._clients = root, {}
        with self._in_environment():
            self.lab = Lab(Workspace(root), root.parent)
        self.ids, self.frames = {}, {}  # by path: the id, and the state as it was last seen

    @contextmanager
    def _in_environment(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            for name, value in self._environment.items():
                patch.setenv(name, value)
            yield

    def invoke(self, *arguments):
        with self._in_environment():
            return self.lab.invoke(*arguments)

    def run(self, *arguments):
        with self._in_environment():
            return self.lab.run(*arguments)

    def export(self, *options):
        with self._in_environment():
            return self.lab.export("set", *options)

    def client(self, name="owner"):
        if name not in self._clients:
            with self._in_environment():
                self._clients[name] = self.lab.client(name, ROLES[name])
        return self._clients[name]

    def detail(self, path, name="owner"):
        return self.client(name).get(f"{API}/frames/{self.ids[path]}").json

    def revisions(self):
        """Each with its frame's path."""
        paths = {frame_id: path for path, frame_id in self.ids.items()}
        return [(paths[revision.frame_id], revision) for revision in self.lab.records(Revision)]

    def look(self):
        """Brings `frames` up to date, and returns what it was."""
        before, rows = self.frames, self.lab.records(Frame)
        names = {user.id: user.name for user in self.lab.records(User)}
        self.ids, self.frames = {row.path: row.id for row in rows}, {}
        opinions = {path: {} for path in self.ids}
        for path, revision in self.revisions():
            if revision.is_opinion:
                opinions[path][revision.labeller, revision.eye] = revision.x
        for row in rows:
            detail = self.detail(row.path)
            self.frames[row.path] = FrameState(
                labels_in(detail),
                {key: x for key, x in opinions[row.path].items() if x is not None},
                tuple(Comment(each["by"], each["comment"], each["is_open"]) for each in detail["comments"]),
                detail["subject"],
                row.attributes.get("note"),
                names.get(row.assignee_id),
                *(row.left_out, row.requeued, row.disputed, row.awaits_opinion),
            )
            assert (detail["errand"] == "disputed") == bool(detail["other"]), "A dispute has two sides."
        return before


class FolderHub:
    """Shares snapshots by copying the files that git and DVC would, which is fifty times as quick."""

    def __init__(self, folder):
        self._folder = folder / "hub"

    def clone(self, blank, root):
        shutil.copytree(blank, root)
        shutil.copy(self._folder / "datasets.yaml", root)
        shutil.copytree(self._folder / "snapshots", root / "snapshots")

    def version(self, site, name):
        return site.invoke("stage", "snapshot", "set")

    def push(self, site):
        shutil.rmtree(self._folder, ignore_errors=True)
        shutil.copytree(site.root / "snapshots", self._folder / "snapshots")
        shutil.copy(site.root / "datasets.yaml", self._folder)

    def pull(self, site):
        shutil.rmtree(site.root / "snapshots", ignore_errors=True)
        shutil.copytree(self._folder / "snapshots", site.root / "snapshots")

    def exports(self, site):
        return []


class RemoteHub:
    """Shares versions through a bare git repository and a DVC remote."""

    def __init__(self, folder):
        self._git, self._store = folder / "hub.git", folder / "store"
        run("git", "init", "--bare", self._git)

    def clone(self, blank, root):
        run("git", "clone", self._git, root)
        run("dvc", "pull", cwd=root)

    def version(self, site, name):
        if "remote" not in (site.root / ".dvc/config").read_text():
            run("dvc", "remote", "add", "--default", "store", self._store, cwd=site.root)
        return site.invoke("version", name)

    def push(self, site):
        run("git", "push", "--follow-tags", self._git, "HEAD", cwd=site.root)
        run("git", "-C", self._git, "symbolic-ref", "HEAD", run("git", "symbolic-ref", "HEAD", cwd=site.root).strip())
        run("dvc", "push", cwd=site.root)

    def pull(self, site):
        run("git", "fetch", "--tags", self._git, "HEAD", cwd=site.root)
        run("git", "reset", "--hard", "FETCH_HEAD", cwd=site.root)
        run("dvc", "pull", "--force", cwd=site.root)

    def exports(self, site):
        return [site.export("--version", name) for name in run("git", "tag", cwd=site.root).split()]
