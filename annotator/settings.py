"""Where the templates, scripts, migrations and pipeline files are: inside a wheel, or at a checkout's root."""

from pathlib import Path

_BUNDLED = Path(__file__).parent / "bundled"
ASSETS = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).parent.parent
