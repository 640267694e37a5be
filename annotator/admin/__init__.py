"""Looking after a workspace: making one, backups, checks, erasure and the move to PostgreSQL."""
