"""Which of an archive's files hold labels, and in what format."""

import re
from itertools import islice

from annotator.errors import UserError, at
from annotator.formats import FORMATS, frame_list, reader_of, table
from annotator.formats.archives import Archive
from annotator.formats.mapping import NameMap
from annotator.formats.reading import HEAD_BYTES

_SAMPLES = 50  # files of a suffix that are looked into, where a format has a file for each image
_LIKE_LABELS = re.compile(r"(?i)(label|annot|instances|CollectedData|DLC)[^/]*$")
_LABEL_FOLDER = re.compile(r"(?i)(labels|predictions)/")
_FOUND_BY_THEIR_READERS = [name for name in ("table", "masks", "lpw") if name in FORMATS]  # The others stay unloaded.


def label_files(archive: Archive, wanted: str | None, mapping: NameMap) -> tuple[str | None, list[str]]:
    """Return the format of the archive's labels, and their files."""
    if wanted in (None, "table") and (on_top := [name for name in archive.names if name.lower() == table.FILE_NAME]):
        return "table", on_top
    found = {name: files for name in FORMATS if wanted in (None, name) and (files := _files_of(archive, name))}
    if len(found) > 1:
        examples = " and ".join(f"{name} ({files[0]})" for name, files in found.items())
        raise UserError(f"{archive.path}: it has labels as {examples}. Choose with --format")
    if found:
        return next(iter(found.items()))
    for name in [wanted] if wanted else _FOUND_BY_THEIR_READERS:
        finds = reader_of(name).finds
        if finds and (files := finds(archive, mapping, bool(wanted) or archive.is_label_file)):
            return name, files
    if wanted == "masks":
        raise UserError(f"{archive.path}: no image in it has a mask of its own name")
    candidates = archive.ending(FORMATS[wanted or "table"].suffixes)
    if candidates and (archive.is_label_file or wanted not in (None, "table")):  # Its reader says best what is wrong.
        lists = frame_lists(archive)
        return wanted or "table", [name for name in candidates if name not in lists]
    if archive.is_label_file:
        expected = f"the format {wanted}" if wanted else "a known format"
        raise UserError(f"{archive.path}: it is not in {expected}, or it is damaged. Name its format with --format")
    return None, []


def frame_lists(archive: Archive) -> list[str]:
    named = (name for name in archive.names if name.rpartition("/")[2] == frame_list.FILE_NAME)
    return [name for name in named if frame_list.recognises(head_of(archive, name))]


def _files_of(archive: Archive, format_name: str) -> list[str]:
    def is_recognised(name: str) -> bool:
        return reader_of(format_name).recognises(name, b"" if format_name == "table" else head_of(archive, name))

    names = archive.ending(FORMATS[format_name].suffixes)
    if FORMATS[format_name].file_per_image:
        if not any(map(is_recognised, islice(filter(archive.size, names), _SAMPLES))):
            return []
        # Notes may have the same suffix. A file of an image's name is a label file, whatever is in it.
        stems = set(map(stem_of, archive.media))
        is_named_so = (not stems or stem_of(name) in stems or _LABEL_FOLDER.search(name) for name in names)
        pairs = zip(names, is_named_so, strict=True)
        return [name for name, is_label in pairs if is_label or not archive.size(name) or is_recognised(name)]
    topmost = sorted(names, key=lambda name: (not _LIKE_LABELS.search(name), name.count("/")))[:_SAMPLES]
    return list(filter(is_recognised, names)) if format_name == "table" or any(map(is_recognised, topmost)) else []


def stem_of(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]


def head_of(archive: Archive, name: str) -> bytes:
    with at(archive.place(name)), archive.open(name) as file:
        return file.read(HEAD_BYTES)
