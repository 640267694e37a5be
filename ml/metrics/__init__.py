"""How near predictions are to labels, and how certain that figure is."""
