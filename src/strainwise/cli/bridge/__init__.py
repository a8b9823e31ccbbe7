"""The commands of a bridge's traffic."""
