"""From recordings to a fitted sensor. `fitting` has the steps in order."""
