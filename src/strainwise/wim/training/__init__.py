"""Calibration: from runs of known vehicles to each lane's influence."""
