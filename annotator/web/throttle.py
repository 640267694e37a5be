"""A limit on the rate of requests, in each web process."""

import time

from annotator.errors import TooManyError

# Requests a second, and how many may come at once.
_FOR_USERS = 1000, 5000
_FOR_STRANGERS = 20, 300
_MOST_KEPT = 10_000


class Throttle:
    def __init__(self) -> None:
        self._due: dict[object, float] = {}  # when each client's requests so far will have been paid for

    def spend(self, client: int | str | None) -> None:
        """`client` is a user's id, or a stranger's address."""
        (rate, burst), moment = _FOR_USERS if isinstance(client, int) else _FOR_STRANGERS, time.monotonic()
        if len(self._due) > _MOST_KEPT:
            self._due = {}
        due = max(self._due.get(client, 0), moment) + 1 / rate
        if due - moment > burst / rate:
            raise TooManyError(f"Too many requests: the limit is {rate:,} a second.")
        self._due[client] = due
