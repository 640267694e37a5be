"""Faults that a user can mend. They are shown as their message alone, which says what, where and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    pass


class NotFoundError(UserError):
    pass


def first_fault(error: "ValidationError") -> str:
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc'])) or 'as a whole'}: {fault['msg']}"


@contextmanager
def at(place: object) -> Iterator[None]:
    """Puts the place in front of any message raised inside."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from error
