"""Where a frame comes from: its subject and its recording. Frames of one origin are taken to be of one rig."""

import posixpath
from typing import NamedTuple


class Origin(NamedTuple):
    subject: int | str | None  # its id in a database, and otherwise its name
    recording: str  # the path of a video or a multi-page file, or else of a folder of stills
    is_file: bool

    @classmethod
    def of(cls, subject: int | str | None, path: str, is_one_of_several: bool) -> "Origin":
        return cls(subject, path if is_one_of_several else posixpath.dirname(path), is_one_of_several)

    @property
    def series(self) -> "Origin":
        """What it shares its first frames with: its file, or else its subject's stills, or else its folder's."""
        if self.is_file:
            return self._replace(subject=None)
        return self if self.subject is None else self._replace(recording="")
