"""The plain values in a pickle. It is never loaded, since loading runs whatever code the file names."""

import pickletools

from annotator.errors import UserError

_STORES = {"PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"}
_FETCHES = {"GET", "BINGET", "LONG_BINGET"}
_NOT_VALUES = {"PROTO", "FRAME", "GLOBAL", "INST", *_STORES}

Plain = str | bytes | int | float


def plain_values(pickled: bytes) -> list[Plain]:
    """Return its texts, bytes and numbers in the order that they were written, without the structure around them."""
    values: list[Plain] = []
    memo: dict[object, Plain | None] = {}
    latest = None
    try:
        for opcode, argument, _ in pickletools.genops(pickled):
            if opcode.name in _STORES:
                memo[len(memo) if argument is None else argument] = latest
            latest = None if opcode.name in _NOT_VALUES else memo.get(argument) if opcode.name in _FETCHES else argument
            if latest is not None:
                values.append(latest)
    except (ValueError, DeprecationWarning) as error:  # A bad escape warns, and warnings may be errors.
        raise UserError(f"a pickle in it is damaged ({str(error)[:80]})") from error
    return values
