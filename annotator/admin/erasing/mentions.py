"""Finds a subject's name, and the paths of their frames, in what people and jobs have written."""

import json
import re
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qsl, urlencode

from sqlalchemy import String, cast, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Flag, Frame, Import, Job, JobStatus, now
from annotator.jobs.kinds import JOB_KINDS, ChangesJob, EditJob, EraseJob, ExportJob, ImportJob, ScoreJob, UndoImportJob
from annotator.wording import composed

_BLANK = "…"
_KINDS_WITH_TEXT = (ImportJob.kind, ExportJob.kind, ChangesJob.kind, EditJob.kind, EraseJob.kind, ScoreJob.kind)
_NAMING = ("subject", "subjects", "prefix", "path", "paths")  # arguments and filters whose whole value may be a name
_DESCRIBING = ("attribute", "attributes")
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"  # of a word, which an underscore ends too


class Mentions:
    def __init__(self, name: str, paths: Collection[str], other_subjects: Collection[str]) -> None:
        self._name, self._paths = composed(name), paths
        word = re.escape(self._name)
        if len(name) < 2 or not any(map(str.isalpha, name)):
            # Such a name is also a count or an article, so it counts only as a subject's, a folder's or a zip's.
            word = rf"(?<=subject[ =]){word}|(?<=['/]){word}(?=['/])|(?<![-._]){word}(?=/|\.zip)"
        # Matching a longer name such as ann-marie first keeps it whole.
        longer = sorted((other for other in map(composed, other_subjects) if self._name in other), key=len)
        self._word = re.compile(rf"{_START}(?:{'|'.join([*map(re.escape, longer[::-1]), word])}){_END}")

    def blanked(self, text: str) -> str:
        """Return the text without the name and the paths. One that has neither stays as it is."""
        result = self.without_paths(composed(text))
        result = self._word.sub(lambda found: _BLANK if found[0] == self._name else found[0], result)
        return text if result == composed(text) else result

    def without_paths(self, text: str) -> str:
        for path in self._paths:
            if path in text:
                text = re.sub(rf"(?<![\w.-]){re.escape(path)}(?!\w)", _BLANK, text)
        return text

    def has_name(self, text: str) -> bool:
        return self._name in self._word.findall(composed(text))

    def blanked_argument(self, key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self.blanked_argument(key, each) for each in value]
        if isinstance(value, dict):
            # An edit's value is a subject or an attribute, as its action says.
            keys = {name: key if key in _DESCRIBING else name for name in value} | {"value": value.get("action", "")}
            return {name: self.blanked_argument(keys[name], each) for name, each in value.items()}
        if not isinstance(value, str):
            return value
        if key == "filter":
            given = parse_qsl(value.removeprefix("?"))
            blanked = [(name, self.blanked_argument(name, each)) for name, each in given]
            return value if blanked == given else urlencode(blanked)
        if key in _NAMING and composed(value) == self._name:
            return _BLANK
        return self.blanked(value) if key in (*_NAMING, *_DESCRIBING) else value


def jobs_of(session: Session, dataset: Dataset, name: str) -> list[Job]:
    """Return the jobs of the dataset that has or had this name. Some kinds know it only by that."""
    jobs = session.scalars(
        select(Job).where((Job.dataset_id == dataset.id) | Job.dataset_id.is_(None)).order_by(Job.id)
    )
    return [job for job in jobs if job.dataset_id or job.arguments.get("dataset") == name]


def forget_in_jobs(session: Session, dataset: Dataset, mentions: Mentions) -> None:
    """Take the subject out of the jobs that name them. One that is under way is cancelled, as it would do otherwise."""
    for job in jobs_of(session, dataset, dataset.name):
        if job.is_active and job.kind in (ImportJob.kind, EraseJob.kind):  # These drop the name when they end.
            continue
        arguments = mentions.blanked_argument("", job.arguments)
        if job.is_active and arguments != job.arguments:
            job.status, job.finished_at, job.message = JobStatus.CANCELLED, now(), "Its subject was erased."
        job.arguments = arguments
        if job.kind in _KINDS_WITH_TEXT or job.status == JobStatus.FAILED:
            job.message = mentions.blanked(job.message)
        else:  # It may list the frames that it could not read.
            job.message = mentions.without_paths(job.message)


def forget_in_imports(session: Session, dataset: Dataset, mentions: Mentions) -> None:
    """Take the subject out of the names of what was imported."""
    for record in session.scalars(select(Import).where(Import.dataset_id == dataset.id)):
        record.sources = mentions.blanked_argument("paths", record.sources)
        places = {
            place: prefix for place, prefix in record.details["places"].items() if not mentions.has_name(f"/{prefix}")
        }
        record.details = record.details | {"places": places}


def forget_jobs(session: Session, dataset: Dataset) -> None:
    """Blank and cancel the jobs of a dataset that is being deleted, but for an upload that will make it anew.

    An undo that is under way may be what deletes it.
    """
    for job in jobs_of(session, dataset, dataset.name):
        if job.is_active and (JOB_KINDS[job.kind].upload_argument or job.kind == UndoImportJob.kind):
            continue
        if job.is_active:
            job.status, job.finished_at, job.claimed_frames = JobStatus.CANCELLED, now(), None
        job.dataset_id, job.arguments, job.message = dataset.id, {}, "Its dataset was deleted."


def frames_that_mention(session: Session, dataset: Dataset, mentions: Mentions) -> list[int]:
    """Return the frames that have the name in a folder, an attribute or a comment."""
    in_dataset = Frame.dataset_id == dataset.id
    comments = session.execute(select(Flag.frame_id, Flag.comment).join(Frame).where(in_dataset))
    found = {frame_id for frame_id, comment in comments if mentions.has_name(comment)}
    is_in_attributes: dict[str, bool] = {}
    query = select(Frame.id, Frame.path, cast(Frame.attributes, String)).where(in_dataset)
    for frame_id, path, attributes in session.execute(query):
        if attributes not in is_in_attributes:
            is_in_attributes[attributes] = any(map(mentions.has_name, json.loads(attributes).values()))
        if is_in_attributes[attributes] or mentions.has_name(f"/{path}".rpartition("/")[0] + "/"):
            found.add(frame_id)
    return sorted(found)
