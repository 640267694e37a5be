"""Reads the videos that the frame store keeps whole."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from annotator.errors import UserError
from annotator.media.store import FrameStore

if TYPE_CHECKING:
    from annotator.media.video import Video
    from annotator.media.video_index import VideoIndex

_SAMPLES = 24
_MOST_IDLE, _IDLE_SECONDS = 4, 20


class StoredVideo(Protocol):
    @property
    def digest(self) -> str: ...
    @property
    def index_digest(self) -> str: ...


class _Reader(NamedTuple):
    key: tuple[Path, str]
    video: "Video"
    opened: ExitStack


# Opening an hour's video and seeking in it take as long as reading a hundred frames, so readers wait for more requests.
_idle: dict[_Reader, threading.Timer] = {}
_lock = threading.Lock()


def sample_indices(frames: int) -> list[int]:
    """Return the evenly spread frames that stand for a recording in its dataset. A short one's are all."""
    return sorted({number * (frames - 1) // (_SAMPLES - 1) for number in range(_SAMPLES)})


def stored_index(store: FrameStore, stored: StoredVideo) -> "VideoIndex":
    return _index(store.root, stored.index_digest)


@contextmanager
def open_video(store: FrameStore, stored: StoredVideo, near: int = 0) -> Iterator["Video"]:
    """Yield a reader for this thread alone: one that has stopped shortly before frame `near`, if there is one."""
    key = store.path(stored.digest), stored.index_digest
    with _lock:
        waiting = (reader for reader in _idle if reader.key == key)
        if reader := min(waiting, key=lambda each: (near - each.video.position) % len(each.video), default=None):
            _idle.pop(reader).cancel()
    reader = reader or _open(store, stored, key)
    try:
        yield reader.video
    except BaseException:
        reader.opened.close()
        raise
    with _lock:
        _idle[reader] = timer = threading.Timer(_IDLE_SECONDS, _close, [reader])
        timer.daemon = True
        timer.start()
        surplus = list(_idle)[:-_MOST_IDLE]
    for each in surplus:
        _close(each)


def _open(store: FrameStore, stored: StoredVideo, key: tuple[Path, str]) -> _Reader:
    from annotator.media.video import Video  # FFmpeg is slow to load.

    with ExitStack() as stack:
        try:
            file = stack.enter_context(key[0].open("rb"))
        except OSError:
            raise UserError(f"its stored file {key[0]} is missing. Import the video again to restore it.") from None
        return _Reader(key, stack.enter_context(Video(file, stored_index(store, stored))), stack.pop_all())


def _close(reader: _Reader) -> None:
    with _lock:
        timer = _idle.pop(reader, None)
    if timer:
        timer.cancel()
        reader.opened.close()


@lru_cache(4)
def _index(root: Path, digest: str) -> "VideoIndex":
    from annotator.media.video_index import VideoIndex

    return VideoIndex.from_bytes(FrameStore(root).read(digest))


def _forget_readers() -> None:
    """A forked process must not share a position in a file."""
    for reader in _idle:
        reader.opened.close()
    _idle.clear()
    _lock.release()


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_readers)
