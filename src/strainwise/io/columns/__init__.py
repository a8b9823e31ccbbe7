"""From a reader's columns to channels with names, units and a clock."""
