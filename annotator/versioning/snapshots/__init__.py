"""A dataset at one moment, as files for DVC to version: taking one, reading one, and restoring from one."""
