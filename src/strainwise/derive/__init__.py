"""Channels that are made from others, and the user's word on the screening. `sw.prepare` applies both.

`syntax` parses a formula, `formulas` computes it on arrays, and `deriver` does so on screened pieces. Every
path uses that one deriver: reading, a model's alignment, `fatigue` and the monitor.
"""
