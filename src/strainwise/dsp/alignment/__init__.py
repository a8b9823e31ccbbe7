"""Channels on one clock, in runs that can be used."""
