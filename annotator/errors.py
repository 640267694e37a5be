"""Faults that a user can mend. They are shown as their message alone, which says what, where and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    pass


class NotFoundError(UserError):
    pass


@contextmanager
def at(place: object) -> Iterator[None]:
    """Puts the place in front of any message raised inside."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from error
