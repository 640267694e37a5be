"""Finds what must not go into git with DVC's settings."""

import re

_SETTING = re.compile(r"^[\s#]*(\w+)[ \t]*=[ \t]*(.*)", re.MULTILINE)
_SECRET_NAME = re.compile(
    r"(?!ask_)\w*(password|passphrase|secret\w*|token|account_key|customer_key|connection_string)"
)
# Over SSH and the like, what comes before @ may be a plain user; over HTTP it is as likely a token. So is a query.
_SECRET_ADDRESS = re.compile(r"://[^/\s]*:[^/\s]*@|(https?|webdavs?)://[^/\s]*@|://\S*\?\S*=", re.IGNORECASE)


def secret_setting(config: str) -> str | None:
    """The name of the first setting that holds one, even in a comment."""
    for name, value in _SETTING.findall(config):
        if (_SECRET_NAME.fullmatch(name.lower()) and value.strip("'\" \r")) or _SECRET_ADDRESS.search(value):
            return str(name)
    return None
