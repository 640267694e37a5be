"""The app that `celery -A annotator.worker` finds, for `inspect` and Flower."""

from annotator.jobs.broker import celery_app, redis_url
from annotator.settings import read_settings
from annotator.workspace import Workspace

if not redis_url():
    raise SystemExit("Workers can be watched only through Redis: set ANNOTATOR_REDIS_URL as it is set for them.")
app = celery_app(Workspace(read_settings().workspace))
