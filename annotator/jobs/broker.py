"""Which broker wakes the workers: Redis if one is set, otherwise each worker's own memory."""

import os
from typing import Any

from annotator.errors import UserError


def broker_settings() -> dict[str, Any]:
    if url := os.environ.get("ANNOTATOR_REDIS_URL"):
        if not url.startswith(("redis://", "rediss://")):
            raise UserError("ANNOTATOR_REDIS_URL must look like redis://HOST:6379/0, or be unset.")
        return {"broker_url": url}
    # Each worker looks for jobs itself. A broker on the disk would be left with half a message by a full one.
    return {"broker_url": "memory://localhost", "broker_transport_options": {"polling_interval": 0.1}}
