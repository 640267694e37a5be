"""Training samples, their augmentation, and splits by subject."""
