"""Background work: rows in the database, carried out by Celery workers."""
