"""For tests of what must not be left: a TIFF of two subjects, searches of the disk, and kills."""

import gzip
import io
import itertools
import os
import signal
import subprocess
import sys
import warnings
import zipfile
from contextlib import suppress

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

PAGES = np.random.default_rng(0).integers(1, 256, (4, 48, 64), np.uint8)


def add_stack(lab, subjects=("s2", "s1", "s2", "s1")):
    """Each page's label has 10 more than the page's number as its x."""
    (folder := lab.scratch / "stack").mkdir(exist_ok=True)
    first, *rest = map(Image.fromarray, PAGES)
    first.save(folder / "stack.tif", save_all=True, append_images=rest)
    rows = (f"stack.tif,{index},{name},open,{10 + index},20,5,5" for index, name in enumerate(subjects))
    (folder / "labels.csv").write_text("\n".join(["image,frame,subject,state,x,y,rx,ry", *rows]))
    return lab.add(folder)


def pages_of(content):
    found = set()
    with suppress(UnidentifiedImageError), Image.open(io.BytesIO(content)) as image:
        for page in ImageSequence.Iterator(image):
            found |= {index for index, pixels in enumerate(PAGES) if np.array_equal(page, pixels)}
    return found


def pages_under(folder):
    return {index for _, content in _contents(folder) for index in pages_of(content)}


def files_with(folder, *needles):
    return sorted({path for path, content in _contents(folder) if any(needle in content for needle in needles)})


def _contents(folder):
    """Yield each file's bytes, and those of what is zipped or gzipped in it, whatever its name."""
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            yield path, (content := _read(path))
            if content.startswith(b"\x1f\x8b"):
                yield path, gzip.decompress(content)
            elif content.startswith(b"PK\x03\x04"):
                with zipfile.ZipFile(path) as archive:
                    yield from ((path, archive.read(name)) for name in archive.namelist())


def _read(path):
    """Have another process read SQLite's files: closing one here would drop the locks of this one's connections."""
    if path.name.startswith("annotator.db"):
        return subprocess.run(["cat", path], capture_output=True).stdout
    return path.read_bytes()


def killed_ever_later(lab, *arguments, stride=1):
    """Run the command until it gets through. Each run is killed at a later change to the disk, and then this yields."""
    for allowed in itertools.count(0, stride):
        lab.workspace.database.close()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of forking beside threads
            process = os.fork()
        if not process:
            _run_until_killed(lab, arguments, allowed)
        if not os.WIFSIGNALED(status := os.waitpid(process, 0)[1]):
            assert status == 0
            return
        yield


def _run_until_killed(lab, arguments, allowed):
    changes, status = itertools.count(), 1

    def kill_if_due(event, details):
        if event in ("os.remove", "os.rename") and next(changes) == allowed:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(kill_if_due)
        result = lab.invoke(*arguments)
        status = result.exit_code
        os.write(2, result.output.encode())
    finally:
        os._exit(status)
