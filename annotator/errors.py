"""Errors that a user can mend. They are shown as their message alone, which says what, where and what to do."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    pass


class NotFoundError(UserError):
    pass


class TooManyError(UserError):
    """The same request may succeed later."""


def first_fault(error: "ValidationError") -> str:
    """Say which field is the first to be wrong, and why."""
    fault = error.errors()[0]
    cause = "There is no such field" if fault["type"] == "unexpected_keyword_argument" else fault["msg"]
    return f"{'.'.join(map(str, fault['loc'])) or 'as a whole'}: {cause}"


class at:  # noqa: N801  (It is used for each cell of a table, where a generator would be slow.)
    """Put the place in front of any message raised inside. Given a list, add the message to that instead."""

    __slots__ = ("_place", "_skipped")

    def __init__(self, place: object, skipped: list[str] | None = None) -> None:
        self._place, self._skipped = place, skipped

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        if not isinstance(error, UserError):
            return False
        message = f"{self._place}: {error}" if self._place else str(error)
        if self._skipped is None:
            raise UserError(message) from error
        self._skipped.append(message)
        return True
