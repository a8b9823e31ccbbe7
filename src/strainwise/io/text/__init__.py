"""Delimited text: `lines` decodes, `layout` finds the header, `rows` reads `cells`, `channels` adds times."""
