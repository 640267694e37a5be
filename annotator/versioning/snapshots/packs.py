"""Writes the zips that hold a snapshot's images."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from annotator.durable import replacing
from annotator.errors import UserError
from annotator.media.store import FrameStore, digest_of
from annotator.versioning.snapshots.layout import Pack

_MAX_PACK_IMAGES = 2000
_MAX_PACK_BYTES = 256_000_000


def write_packs(store: FrameStore, folder: Path, paths: Mapping[str, str], earlier: list[Pack]) -> Iterator[Pack]:
    """Write and yield the zips. One that still holds what is wanted stays, however small: new images get new ones.

    `paths` has each image's digest, and what an error calls it.
    """
    digests = list(paths)
    positions = {digest: position for position, digest in enumerate(digests)}
    kept = {
        start: pack
        for pack in earlier
        if (start := positions.get(pack.first)) is not None
        and pack.file == _pack_name(digests[start : start + pack.count])
        and (folder / pack.file).exists()
    }
    start = 0
    while start < len(digests):
        stop = min(end for end in (*kept, start + _MAX_PACK_IMAGES, len(digests)) if end > start)
        pack = kept.get(start) or _write_pack(store, folder, digests[start:stop], paths)
        yield pack
        start += pack.count


def _write_pack(store: FrameStore, folder: Path, digests: list[str], paths: Mapping[str, str]) -> Pack:
    """Write a zip of as many of the images as fit."""
    count = size = 0
    store.expect(digests)
    with replacing(folder / "images/next.zip") as draft, zipfile.ZipFile(draft, "w") as archive:
        while count < len(digests) and size < _MAX_PACK_BYTES:
            if (content := store.intact(digests[count])) is None:
                raise UserError(
                    f"{paths[digests[count]]}: its stored file is missing or damaged, so no snapshot is taken. "
                    "Import the image again, or get it back with `annotator backup DIR --bring-back`. "
                    "If it is lost for good, leave the frame out. `annotator check` names every such frame."
                )
            archive.writestr(zipfile.ZipInfo(digests[count]), content)
            count += 1
            size += len(content)
    pack = Pack(_pack_name(digests[:count]), digests[0], count)
    (folder / "images/next.zip").replace(folder / pack.file)
    return pack


def _pack_name(digests: list[str]) -> str:
    return f"images/{digest_of(''.join(digests).encode())[:20]}.zip"
