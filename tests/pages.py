"""A TIFF whose pages are of two subjects, and a search for those pages."""

import io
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


def pages_in(folder):
    return {index for path in folder.rglob("*") if path.is_file() for index in pages_of(path.read_bytes())}
