"""The log of a server or a worker, on standard error. It never has a link, a token or a password."""

import logging


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
    log = logging.getLogger("annotator")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
