"""Fitting a classifier: its examples, the design of its features, its training windows and its network."""
