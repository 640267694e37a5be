"""Where a spot check stands, and what is left to do."""

import math
from urllib.parse import urlencode

from annotator.db.tables import Dataset
from annotator.jobs.kinds import ProposeJob, TrackJob, TrainJob
from annotator.jobs.queue import is_under_way
from annotator.labelling.spot_checks.bounds import basis_of, statement_of
from annotator.labelling.spot_checks.findings import SHEET_EYES, Findings
from annotator.labelling.spot_checks.population import Unlabelled
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.quality.bounds import RandomSample


def describe_spot_check(name: str, path: str | None, findings: Findings | None, now: Unlabelled, percent: float) -> str:
    page = f"/datasets/{name}/check" + ("" if path is None else f"?{urlencode({'path': path})}")
    doubtful = f"Doubtful frames or stretches, which are best done first: {now.doubtful:,}." if now.doubtful else ""
    lines = *describe_standing(findings, now), describe_remaining(findings, now, percent), doubtful
    return "\n  ".join([f"{path or name}, at {page}", *filter(None, lines)])


def describe_pending_work(workspace: Workspace, dataset: Dataset) -> str:
    with workspace.database.reading() as session:
        is_pending = is_under_way(session, dataset, TrainJob, TrackJob, ProposeJob)
    return "The worker is training or proposing, which may make a bound lapse. Let it finish." if is_pending else ""


def describe_standing(findings: Findings | None, now: Unlabelled) -> tuple[str, str]:
    """Return a headline, and what it rests on."""
    if not len(now.population):
        return "There is no unlabelled proposal to check.", ""
    if findings and (bound := findings.bound):
        statement = statement_of(bound)
        return f"{statement[0].upper()}{statement[1:]}.", basis_of(bound)
    if findings and findings.has_lapsed:
        changed = counted(findings.changed, "proposal")
        return "The bound has lapsed.", f"{changed} changed or came after the spot check began."
    missing = len(now.population) - int(now.population.is_proposed.sum())
    waiting = f"Without a proposal: {counted(missing, 'frame')}. Such frames count as wrong, so let the worker finish."
    frames = counted(len(now.population), "unlabelled frame")
    return f"No bound is known yet for the {frames}.", waiting if missing else ""


def describe_remaining(findings: Findings | None, now: Unlabelled, percent: float) -> str:
    """Say what it takes to come to this bound."""
    goal, frames = f"at most {percent:g}%", len(now.population)
    if not frames:
        return ""
    if findings and (bound := findings.bound) and bound.share <= percent / 100:
        return f"That is within {percent:g}%, so you can stop."
    if findings and (left := findings.frames_to_check(percent / 100)) is not None:
        steps = [f"correct the {counted(len(findings.to_correct), 'marked frame')}"] if len(findings.to_correct) else []
        steps += [f"check {_on_sheets(left, now)}, if no more are wrong"] if left else []
        text = f"Left to do for {goal}: {' and '.join(steps)}."
        if findings.marked > max(1, percent / 100 * findings.checked):
            found = f"{findings.marked / findings.checked:.1%} of the sample is wrong"
            return f"{text} But {found}, so it may be quicker to label more, and start again with better proposals."
        return text
    missing = frames - int(now.population.is_proposed.sum())
    sample = RandomSample(frames, 0, 0, findings.check.attempt + 1 if findings else 1)
    if (needed := sample.draws_needed(math.floor(percent / 100 * frames) - missing)) is None:
        return f"For {goal}, too many frames have no proposal. Wait for the worker, or label them."
    start = "start again" if findings else "start a spot check"
    return f"Left to do for {goal}: {start}, and check {_on_sheets(needed, now)}, if none is wrong."


def _on_sheets(frames: int, now: Unlabelled) -> str:
    sheets = math.ceil(frames / (SHEET_EYES // now.population.states.shape[1]))
    return f"{counted(frames, 'frame')} on {counted(sheets, 'sheet')}"
