"""The Celery app, whose broker is Redis if that is set, and otherwise each worker's own memory.

A message holds a job's id and nothing else. Its arguments, which may name a subject, stay in its row.
"""

import logging
import os
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from annotator.db.tables import Job
from annotator.errors import UserError
from annotator.jobs.kinds import JOB_KINDS
from annotator.settings import read_settings
from annotator.workspace import Workspace

_VERIFY_TLS = "ssl_cert_reqs=required&ssl_check_hostname=true"  # Left to itself, Celery accepts any certificate.
_IMPATIENT = {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 1}
_log = logging.getLogger(__name__)


def redis_url() -> str:
    """Return the URL of Redis as Celery needs it, or nothing if there is no Redis."""
    url = read_settings().redis_url
    if url and not url.startswith(("redis://", "rediss://")):
        raise UserError("ANNOTATOR_REDIS_URL must look like redis://HOST:6379/0, or be unset.")
    if url.startswith("rediss://"):
        url += f"&{_VERIFY_TLS}" if urlsplit(url).query else f"?{_VERIFY_TLS}"
    return url


def celery_app(workspace: Workspace) -> Any:
    return _create_app(redis_url(), workspace.identity)


@cache
def _create_app(url: str, identity: str) -> Any:
    from celery import Celery  # which only a process that publishes or works should wait for

    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)  # It is meant for another program, and would override the settings below.
    app = Celery("annotator", set_as_current=False, fixups=())
    app.conf.update(
        broker_url=url or "memory://localhost",  # A broker in files would be left with half a message by a full disk.
        # The prefix keeps apart the queues, events and commands of workspaces that share a Redis.
        broker_transport_options={"global_keyprefix": f"annotator-{identity}:"} if url else {"polling_interval": 0.1},
        broker_connection_max_retries=None,
        task_routes={kind.task_name(): {"queue": kind.queue} for kind in JOB_KINDS.values()},
        task_ignore_result=True,
        task_publish_retry=False,  # The sweep makes up for a lost message.
        worker_enable_remote_control=bool(url),  # for `celery inspect`
        worker_send_task_events=bool(url),  # for Flower
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # None is acknowledged late; unset, it warns.
    )
    return app


def publish(workspace: Workspace, job: Job) -> None:
    """Send the job's task to its queue. If that fails the job only starts later, since its row is the record."""
    try:
        app, name = celery_app(workspace), JOB_KINDS[job.kind].task_name()
        with app.connection_for_write(transport_options=_IMPATIENT) as connection:
            app.send_task(name, kwargs={"job_id": job.id}, connection=connection, ignore_result=True)
    except Exception as error:
        _log.warning("Job %d waits for Redis, which cannot be used: %s", job.id, error)


def is_redis_down(workspace: Workspace) -> bool:
    """Return whether a Redis is set that does not answer within a second."""
    if not redis_url():
        return False
    with celery_app(workspace).connection_for_write(transport_options=_IMPATIENT) as connection:
        try:
            connection.ensure_connection(max_retries=0)
        except Exception:
            return True
    return False
