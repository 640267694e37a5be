"""Uploaded files go straight to the workspace's disk. Werkzeug would keep each in memory, or else open."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from flask import Request

from annotator.web import current


class ReceivingRequest(Request):
    _last: IO[bytes] | None = None

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        if self._last:
            self._last.close()
        folder = Path(self._last.name).parent if self._last else current.workspace().uploads / secrets.token_hex(8)
        folder.mkdir(parents=True, exist_ok=True)
        self._last = (folder / secrets.token_hex(8)).open("wb")
        return self._last

    def close(self) -> None:
        """Delete what the view has not moved away."""
        if self._last:
            shutil.rmtree(Path(self._last.name).parent, ignore_errors=True)
            with suppress(OSError):  # The disk may be full.
                self._last.close()
        super().close()
