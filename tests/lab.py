"""A workspace, used through the doors that a user has: the command line and HTTP."""

import csv
import os
import secrets
import shutil
import signal
import subprocess
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from click.testing import CliRunner
from sqlalchemy import select

import ml
from annotator.cli import main
from annotator.db.tables import Dataset, User
from annotator.web.app import create_app
from benchmarks.services import free_port, is_listening, wait_for

API = "/api/datasets/set"
SPOT = {"state": "open", "centre": [50, 60]}


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


class Lab:
    def __init__(self, workspace, scratch):
        self.workspace, self.root, self.scratch = workspace, workspace.root, scratch
        self.port = free_port()
        self.address = f"http://127.0.0.1:{self.port}"
        self._processes = []

    def invoke(self, *arguments):
        """An exception that would have been a traceback fails the test."""
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def run(self, *arguments, status=0):
        """Returns what it printed."""
        result = self.invoke(*arguments)
        assert result.exit_code == status, result.output
        return result.output

    def add(self, path, *options, dataset="set", status=0):
        return self.run("import", path, "--dataset", dataset, *options, status=status)

    def export(self, dataset="set", *options):
        folder = self.scratch / f"export-{secrets.token_hex(4)}"
        self.run("export", folder, "--dataset", dataset, *options)
        return folder

    def rows(self, dataset="set", *options):
        return read_rows(self.export(dataset, *options) / "labels.csv")

    def records(self, table):
        with self.workspace.database.reading() as session:
            return list(session.scalars(select(table).order_by(table.id)))

    def link(self, user="owner", role=None):
        """A new user gets their role in every dataset."""
        is_new = user not in ("owner", *(each.name for each in self.records(User)))
        datasets = [f"--dataset={each.name}" for each in self.records(Dataset)] if is_new or role else []
        return self.run("link", "--user", user, *datasets, *(["--role", role] if role else [])).split()[-1]

    @cached_property
    def app(self):
        """One for all clients: making it is slow, and on Python 3.11 fails in several threads at once."""
        return create_app(self.workspace)

    def client(self, user="owner", role=None):
        self.workspace.address_file.write_text(self.address)
        client = self.app.test_client()
        if user:
            client.get(urlsplit(self.link(user, role)).path)
            client.environ_base["HTTP_X_CSRFTOKEN"] = client.get("/api/session").json["csrf"]
        return client

    def start(self, *arguments, **options):
        """In a process group of its own, which ends with the test."""
        process = subprocess.Popen(["annotator", *map(str, arguments)], start_new_session=True, **options)
        self._processes.append(process)
        return process

    def serve(self, *options):
        server = self.start("serve", "--port", self.port, *options, stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port) and self.workspace.address_file.exists())
        return server

    def kill(self, process):
        """With everything that it started, and no chance to clean up."""
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ():
                child.kill()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for process in self._processes:
            self.kill(process)
        self.workspace.database.engine.dispose()


def queue(client, count=1, dataset="set", after=0):
    return client.get(f"/api/datasets/{dataset}/queue?count={count}&after={after}").json["frames"]


def save_of(card, eyes=None, **more):
    """Accepts the card's proposal, unless given other pupils."""
    proposed = {eye: each["pupil"] for eye, each in card["proposal"]["eyes"].items()}
    save = {"id": secrets.token_hex(8), "frame": card["id"], "base": card["version"], "proposal": card["proposal"]}
    return save | {"eyes": proposed if eyes is None else eyes, "seconds": 1.5} | more


def send(client, *saves):
    answer = client.post("/api/saves", json={"saves": saves})
    assert answer.status_code == 200, answer.text
    return answer.json["outcomes"]


def relabel(client, frame, pupil, dataset="set"):
    """Without a pupil, accepts a made-up proposal of the label that the frame has."""
    card = client.get(f"/api/datasets/{dataset}/frames/{frame}").json
    if pupil is None:
        card["proposal"] = {"eyes": {"only": {"pupil": card["labels"]["only"]["pupil"]}}}
    assert send(client, save_of(card, None if pupil is None else {"only": pupil}))[0]["status"] == "saved"


def finished_job(client, address, result=False, **form):
    """Sends a form that starts a job, and returns the job's page or its result."""
    page = client.post(address, data=form).location
    wait_for(lambda: client.get(f"/api{page}").json["status"] not in ("queued", "running"))
    return client.get(f"{page}/result" if result else page)


def run(*command, cwd=None):
    identity = {f"GIT_{role}_{part}": "lab" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    done = subprocess.run(command, cwd=cwd, env=os.environ | identity, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shorten(root, folds):
    (root / "params.yaml").write_text(f"models: [fast]\nfolds: {{count: {folds}}}\ntrain: {{steps: 2, seed: 0}}\n")


def numbers_in(contour):
    return np.array(contour.split(), float).reshape(-1, 2)


def ids(client, query=""):
    answer = client.get(f"{API}/frames?{query}").json
    assert client.get(f"{API}/count?{query}").json["count"] == len(answer["frames"])
    return [frame["id"] for frame in answer["frames"]]


def edit(client, action, value="", **more):
    answer = client.post(f"{API}/edits", json={"action": action, "value": value} | more)
    assert answer.status_code == 200, answer.text
    return answer.json["edit"]


def undo(client, number):
    assert client.post(f"{API}/edits/{number}/undo").status_code == 200


def ml_with_extra_parts(folder):
    """Copy `ml` into the folder, and add a line to its `Pupil` for a made-up part of each type."""
    shutil.copytree(Path(ml.__file__).parent, folder / "ml")
    last, module = "    contour: Polygon | None = None", folder / "ml/pupil.py"
    extra = {"halo": "Ellipse", "spot": "Point", "specks": "Points", "fringe": "Polygon"}
    fields = "".join(f"\n    {name}: {shape} | None = None" for name, shape in extra.items())
    module.write_text(module.read_text().replace(last, last + fields))
    return folder
