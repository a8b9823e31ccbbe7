"""The commands of a durability engineer's sensors."""
