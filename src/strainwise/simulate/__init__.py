"""Simulated structures for the demo and the tests: a fatigue rig and a road bridge."""

from strainwise.plumbing.lazy import on_first_use

__getattr__, __dir__ = on_first_use(__name__, {})
