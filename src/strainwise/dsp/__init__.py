"""Signal processing. Import from the modules: they differ widely in what they load."""
