"""Drive files: what a rig must play so that it reproduces a target response.

`iteration` holds the steps of one round. `target` and `runs` read and judge what was measured, and
`inversion` finds the next drive through the model's `gradient`, within the `limits`.
"""

from strainwise.drive.iteration import next_drive
from strainwise.drive.result import NextDrive

__all__ = ["NextDrive", "next_drive"]
