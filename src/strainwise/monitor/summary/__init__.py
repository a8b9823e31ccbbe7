"""From the ledger to what a report says."""
