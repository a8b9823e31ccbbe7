"""Simulated structures for the demo and the tests: a fatigue rig and a road bridge."""
