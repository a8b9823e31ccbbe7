"""What every part needs, and no engineer has to know."""
