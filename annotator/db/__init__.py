"""The database: its tables, and transactions on SQLite or PostgreSQL."""
