"""Whole training runs: train and calibrate, promote, make the starter."""
