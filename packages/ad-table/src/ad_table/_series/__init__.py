"""Rows with times: their order and gaps, a detector for each series, and events."""
