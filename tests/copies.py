"""A copy of a dataset. Snapshots go from one to another as files, as `dvc pull` would bring them."""

import shutil
from contextlib import chdir

import pytest

from annotator.db.tables import Dataset, Flag
from tests.lab import Lab


class Copy(Lab):
    def invoke(self, *arguments):
        with chdir(self.root), pytest.MonkeyPatch.context() as environment:
            if self.workspace.database.is_sqlite:
                environment.delenv("ANNOTATOR_DATABASE_URL", raising=False)
            return super().invoke(*arguments)

    def snapshot(self, status=0):
        return self.run("stage", "snapshot", "set", status=status)

    def pull(self, giver):
        giver.snapshot()
        shutil.rmtree(self.root / "snapshots", ignore_errors=True)
        shutil.copytree(giver.root / "snapshots", self.root / "snapshots")

    def take_in(self, giver):
        """Pull, restore, and take a snapshot. Returns what the restore said."""
        self.pull(giver)
        said = self.run("restore", "--dataset", "set")
        self.snapshot()
        return said

    def states(self):
        return [row.get("state") for row in self.rows()]

    def guide(self):
        return self.records(Dataset)[0].guide

    def write_guide(self, text):
        self.client().post("/datasets/set/guide", data={"guide": text})

    def open_flags(self):
        return [flag.comment for flag in self.records(Flag) if not flag.resolved_at]
