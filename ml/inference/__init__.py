"""Running a saved model on frames, without torch."""
