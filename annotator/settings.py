"""The settings in the environment, and where the files that come with the program are."""

import os
from functools import cache
from pathlib import Path

# The templates, scripts, migrations and pipeline files are inside a wheel, or at a checkout's root.
_BUNDLED = Path(__file__).parent / "bundled"
ASSETS = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).parent.parent
_PREFIX = "ANNOTATOR_"


class Settings:
    """A URL may hold a password, so no message repeats one."""

    workspace: Path = Path()
    database_url: str = ""  # SQLite, if it is empty
    redis_url: str = ""


def read_settings() -> Settings:
    """Return the settings as they are now. With none set, a command is spared the 60 ms of importing Pydantic."""
    is_any_set = any(_PREFIX + name.upper() in os.environ for name in Settings.__annotations__)
    return _environment_settings()() if is_any_set else Settings()


@cache
def _environment_settings() -> type[Settings]:
    from pydantic_settings import BaseSettings, SettingsConfigDict

    class EnvironmentSettings(BaseSettings, Settings):
        model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)

    return EnvironmentSettings
