"""Drawn eyes and faces whose labels are known exactly: the starter's only training data, and the demo."""
