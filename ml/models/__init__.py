"""The architectures, a package each, and their registry."""
