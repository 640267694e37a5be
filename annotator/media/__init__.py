"""Image files: how they are decoded, and where their bytes are kept."""
