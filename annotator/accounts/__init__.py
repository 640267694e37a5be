"""Users, what each may do, and the ways in: one-time links, passwords and tokens."""
