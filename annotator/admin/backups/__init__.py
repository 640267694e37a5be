"""A backup is a folder with all of a workspace in it. Only what somebody chose to remove ever leaves it."""
