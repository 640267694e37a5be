"""Takes erased subjects out of the files that the pipeline writes beside a snapshot."""

import html
import io
import json
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path, PurePath
from urllib.parse import parse_qs

from annotator.durable import write_whole
from annotator.errors import UserError
from annotator.formats.spreadsheet import Spreadsheet, as_text, csv_lines
from annotator.versioning.redaction import Redaction
from annotator.workspace import PREDICTIONS, notes_file, report_file, results_folder

_GROUP = "like "  # and then a path: the name of a group of frames that have no subject
_FRAME_LINK = re.compile(r'href="/datasets/[^/"]+/label\?([^"]+)"')
_SUBJECT_TABLE = re.compile(r"<summary>Subject.*?</details>", re.DOTALL)
_ROW_TITLE = re.compile(r'<th scope="row">([^<]*)</th>')
_PREDICTIONS_HEADER = re.compile(rb"image,.*,fold\r?\n")
_NO_REPORT = b"<!doctype html>\n<title>No report</title>\n<p>This report showed a subject who was erased since.</p>\n"


def redacted(path: PurePath, content: bytes, redaction: Redaction) -> bytes:
    """Return the file without what was erased. One that has none of it stays the very same."""
    redact = next((redact for end, redact in _BY_ENDING.items() if f"/{path}".endswith(end)), None)
    return redact(content, redaction) if redact else content


def with_erasures(notes: bytes, redaction: Redaction) -> bytes:
    """Return a snapshot's notes with the marks of the erased frames, by which a restore in a clone names them."""
    parsed, erased = json.loads(notes), redaction.erased
    marks = {*parsed.get("erased", ()), *(erased.frames - erased.imported_again.keys())}
    return _if_changed(notes, parsed | {"erased": sorted(marks)})


def can_name_subjects(path: PurePath) -> bool:
    return f"/{path}".endswith(tuple(_BY_ENDING))


def is_blank(path: PurePath, content: bytes) -> bool:
    """Whether notes or folds name nobody. Another workspace that shares a remote may have the very same file there."""
    return path.suffix == ".json" and not any(value for key, value in json.loads(content).items() if key != "no_scores")


def rewritable_files(root: Path, name: str) -> list[Path]:
    folder = results_folder(root, name)
    paths = (notes_file(root, name), *folder.glob("*.json"), *folder.glob(f"*/{PREDICTIONS}"))
    return [path for path in paths if path.exists()]


def redact_results(root: Path, name: str, redaction: Redaction) -> None:
    """Rewrite the working folder's files. The report is deleted, since its pictures and scores cannot be mended."""
    report = report_file(root, name, "html")
    if report.exists() and page_shows(report.read_bytes(), redaction):
        report.unlink()
    for path in rewritable_files(root, name):
        write_whole(path, redacted(path, path.read_bytes(), redaction))
    # What a stage was writing when it was killed.
    for draft in (*root.glob(f"*/.{name}.*.partial"), *results_folder(root, name).rglob(".*.partial")):
        draft.unlink(missing_ok=True)


def page_shows(page: bytes, redaction: Redaction) -> bool:
    """Whether a report or a page of changes draws an erased frame, or has a row for an erased subject."""
    text = page.decode(errors="replace")
    links = (parse_qs(html.unescape(query)) for query in _FRAME_LINK.findall(text))
    keys = ((link["path"][0], int(link["index"][0])) for link in links if link.keys() >= {"path", "index"})
    titles = (html.unescape(title) for table in _SUBJECT_TABLE.findall(text) for title in _ROW_TITLE.findall(table))
    return any(map(redaction.hides_frame, keys)) or any(_hides_group(title, redaction) for title in titles)


def is_stray_with_erased(content: bytes, name: str, redaction: Redaction) -> bool:
    """Whether a file whose name nobody knows any more is one of these, and has something erased."""
    if f"<title>Report on {name} ".encode() in content:
        return page_shows(content, redaction)
    try:
        if _PREDICTIONS_HEADER.match(content):
            return _predictions(content, redaction) != content
        keys = json.loads(content).keys()
        if keys >= {"guide", "flags"}:
            return _notes(content, redaction) != content
        if keys <= {"subjects", "groups", "duplicates", "no_scores", "random"}:
            return _folds(content, redaction) != content
        return all(map(str.isdigit, keys)) and _fold_assignments(content, redaction) != content
    except (UserError, ValueError, AttributeError, TypeError, KeyError):  # It is some other file.
        return False


def _hides_group(name: str, redaction: Redaction) -> bool:
    is_erased_group = name.startswith(_GROUP) and redaction.hides_frame((name.removeprefix(_GROUP), 0))
    return is_erased_group or redaction.hides_subject(name)


def _notes(content: bytes, redaction: Redaction) -> bytes:
    notes = json.loads(content)
    flags = [
        flag
        for flag in notes["flags"]
        if not redaction.hides_flag((flag["path"], flag["index"]), datetime.fromisoformat(flag["created_at"]))
    ]
    return _if_changed(content, notes | {"flags": flags})


def _folds(content: bytes, redaction: Redaction) -> bytes:
    folds = json.loads(content)
    if "subjects" in folds:
        folds["subjects"] = {
            name: fold for name, fold in folds["subjects"].items() if not _hides_group(name, redaction)
        }
    if "groups" in folds:
        folds["groups"] = {
            path: group
            for path, group in folds["groups"].items()
            if not (redaction.hides_frame((path, 0)) or _hides_group(group, redaction))
        }
    return _if_changed(content, folds)


def _fold_assignments(content: bytes, redaction: Redaction) -> bytes:
    by_count = {
        count: {name: fold for name, fold in folds.items() if not _hides_group(name, redaction)}
        for count, folds in json.loads(content).items()
    }
    return _if_changed(content, by_count)


def _if_changed(content: bytes, parsed: object) -> bytes:
    return content if parsed == json.loads(content) else f"{json.dumps(parsed, indent=1)}\n".encode()


def _predictions(content: bytes, redaction: Redaction) -> bytes:
    sheet = Spreadsheet(io.BytesIO(content), "image")
    rows, kept = [dict(zip(sheet.header, cells, strict=False)) for _, cells in sheet], []
    for row in rows:
        key, subject = (row["image"], int(row.get("frame") or 0)), row.get("subject", "")
        if not redaction.hides_frame(key, subject):
            kept.append(row | {"subject": redaction.subject_of(key, subject) or ""} if subject else row)
    if kept == rows:
        return content
    return "".join(csv_lines([sheet.header, *(list(map(as_text, row.values())) for row in kept)])).encode()


def _report(content: bytes, redaction: Redaction) -> bytes:
    return _NO_REPORT if page_shows(content, redaction) else content


_BY_ENDING: dict[str, Callable[[bytes, Redaction], bytes]] = {
    ".notes.json": _notes,
    "/folds.json": _folds,
    "/dealt.json": _fold_assignments,
    f"/{PREDICTIONS}": _predictions,
    ".html": _report,
}
