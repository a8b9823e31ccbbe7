"""From a folder of files to ledger entries: scan them, plan the work, and book each part."""
