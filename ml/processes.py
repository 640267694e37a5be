"""Processes that must not be left behind."""

import os
import threading
import time


def end_with_parent() -> None:
    """Has this process end at once when the one that started it has died."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
