"""How near predictions are to labels, and how sure that figure is."""
