"""Which samples are load, and which are a logger's faults."""
