"""Makes a recording, without loss, of a TIFF stack or of a folder's numbered images, when they are given a clock."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from annotator.errors import UserError, at
from annotator.formats.archives import Archive, open_archive
from annotator.formats.mapping import NameMap
from annotator.importing.recognition import label_files
from annotator.media.images import browser_type, page_sizes, read_pixels
from annotator.media.paths import is_video
from annotator.media.recent import RecentFiles
from annotator.models.input_recordings import ANOTHER_SIZE, ASSUMED_RATE, group_images, pages_of, refuse_missing_numbers
from annotator.progress import Progress
from ml.pupil import Array


@contextmanager
def as_recordings(archive: Archive, folder: Path, progress: Progress, is_even: bool) -> Iterator[Archive]:
    """Yield an archive of videos in this empty folder, in place of one that has only images.

    `is_even` says that their clock is a frame rate.
    """
    if not archive.media or any(map(is_video, archive.media)):
        yield archive
        return
    if labels := label_files(archive, None, NameMap([]))[1]:
        advice = "Import them without --fps or --timestamps, or leave the labels out"
        raise UserError(f"{archive.place(labels[0])}: it labels images, which would become a video. {advice}.")
    files = RecentFiles(archive.read)
    for names in group_images(files, archive.media):
        if is_even:
            refuse_missing_numbers(archive, names)
        is_stack, is_jpeg = len(names) == 1, browser_type(files(names[0])) == "image/jpeg"
        stem = names[0] if is_stack else posixpath.dirname(names[0]) or archive.folder_name or archive.path.stem
        (path := folder / f"{stem}.{'mjpeg' if is_jpeg else 'mov'}").parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            (_join_jpegs if is_jpeg else _encode)(file, archive, files, names, progress)
    with open_archive(folder) as packed:
        packed.path, packed.folder_name, packed.outer_folders = archive.path, archive.folder_name, archive.outer_folders
        yield packed


def _join_jpegs(file: IO[bytes], archive: Archive, files: RecentFiles, names: list[str], progress: Progress) -> None:
    """Write raw MJPEG, which is the files as they came, one after another."""
    sizes = set()
    for done, name in enumerate(names):
        progress("Joining the images", done / len(names))
        with at(archive.place(name)):
            sizes.add(page_sizes(content := files(name))[0])
            if len(sizes) > 1 or browser_type(content) != "image/jpeg":
                raise UserError(ANOTHER_SIZE)
        file.write(content)


def _encode(file: IO[bytes], archive: Archive, files: RecentFiles, names: list[str], progress: Progress) -> None:
    from annotator.media.video_writing import write_video  # FFmpeg is slow to load.

    places, forms = [(name, page) for name in names for page in pages_of(files, name)], set()

    def read(index: int) -> Array:
        progress("Joining the images", index / len(places))
        name, page = places[index]
        with at(archive.place(name)):
            pixels = read_pixels(files(name), page)
            forms.add((pixels.shape, pixels.dtype))
            if len(forms) > 1:
                raise UserError(ANOTHER_SIZE)
            if pixels.dtype.name not in ("uint8", "uint16"):
                raise UserError(f"its pixels are {pixels.dtype}, and a recording's have 8 or 16 bits")
        return pixels

    write_video(file, ".mov", [(index, index / ASSUMED_RATE) for index in range(len(places))], read)
