"""Looking after a workspace: backups, the move to PostgreSQL, and checking what is stored."""
