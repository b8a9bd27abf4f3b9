"""Readings that arrive over time: what `Monitor` does, apart from its files."""
