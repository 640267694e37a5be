"""Words, and numbers in sentences."""

import unicodedata


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def composed(name: str) -> str:
    """Normalise a name. A Mac may store an ë as two characters, which would make two subjects of one."""
    return unicodedata.normalize("NFC", name)
