"""Alembic runs on the connection that annotator.db.database hands it."""

from alembic import context

from annotator.db.tables import Record

context.configure(context.config.attributes["connection"], target_metadata=Record.metadata, render_as_batch=True)
context.run_migrations()
