"""Which of a archive's files hold labels, and in what format."""

from collections.abc import Iterator
from itertools import islice

from annotator.errors import UserError, at
from annotator.formats import FORMATS, frame_list, table
from annotator.formats.archives import Archive
from annotator.formats.reading import HEAD_BYTES

_SAMPLES = 50  # files of a suffix that are looked into, where a format has a file for each image


def label_files(archive: Archive, wanted: str | None) -> tuple[str | None, list[str]]:
    tables = [name for name in archive.names if table.recognises(name, b"")]
    if wanted in (None, "table") and (on_top := [name for name in tables if "/" not in name]):
        return "table", on_top
    found = {name: files for name in FORMATS if wanted in (None, name) and (files := _files_of(archive, name))}
    if len(found) > 1:
        examples = " and ".join(f"{name} ({files[0]})" for name, files in found.items())
        raise UserError(f"{archive.path}: it has labels as {examples}. Choose with --format")
    if found:
        return next(iter(found.items()))
    others = [name for name in archive.names if name.lower().endswith(FORMATS[wanted or "table"].suffixes)]
    if wanted or archive.is_label_file:
        # Its own reader says best what is wrong with it.
        if others and (archive.is_label_file or wanted != "table"):
            return wanted or "table", [name for name in others if name not in frame_lists(archive)]
        if archive.is_label_file:
            raise UserError(
                f"{archive.path}: it is not in {f'the format {wanted}' if wanted else 'a known format'}, "
                f"or it is damaged. Name its format with --format"
            )
    return None, []


def frame_lists(archive: Archive) -> list[str]:
    named = (name for name in archive.names if name.rpartition("/")[2] == frame_list.FILE_NAME)
    return [name for name in named if frame_list.recognises(_head(archive, name))]


def _files_of(archive: Archive, format_name: str) -> list[str]:
    chosen = FORMATS[format_name]
    names = [name for name in archive.names if name.lower().endswith(chosen.suffixes)]

    def recognised(some: list[str]) -> Iterator[str]:
        return (name for name in some if chosen.module.recognises(name, _head(archive, name)))

    if chosen.file_per_image:
        filled = list(islice((name for name in names if archive.size(name)), _SAMPLES))
        return names if any(recognised(filled)) else []
    if format_name == "table":
        return [name for name in names if table.recognises(name, b"")]
    return (
        list(recognised(names)) if any(recognised(sorted(names, key=lambda name: name.count("/"))[:_SAMPLES])) else []
    )


def _head(archive: Archive, name: str) -> bytes:
    with at(archive.place(name)), archive.open(name) as file:
        return file.read(HEAD_BYTES)
