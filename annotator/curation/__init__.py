"""What a dataset's owner does: finds wrong labels, duplicates and gaps, reviews, and changes many frames at once."""
