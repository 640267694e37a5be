"""The tables. A change to one needs a migration; a test compares the two."""

from annotator.db.tables.accounts import *  # noqa: F403
from annotator.db.tables.base import *  # noqa: F403
from annotator.db.tables.erasures import *  # noqa: F403
from annotator.db.tables.frames import *  # noqa: F403
from annotator.db.tables.imports import *  # noqa: F403
from annotator.db.tables.jobs import *  # noqa: F403
from annotator.db.tables.labels import *  # noqa: F403
from annotator.db.tables.models import *  # noqa: F403
from annotator.db.tables.quality import *  # noqa: F403
from annotator.db.tables.recordings import *  # noqa: F403
from annotator.db.tables.spot_checks import *  # noqa: F403
from annotator.db.tables.teamwork import *  # noqa: F403
