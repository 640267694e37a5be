"""What the page of a video shows: its pictures, its trace, and frames that are not listed."""
