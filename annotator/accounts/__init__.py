"""Users, what each may do, and how they sign in: one-time links, passwords and tokens."""
