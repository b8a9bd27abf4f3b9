"""Readers and writers. A new format is one entry in ``reading`` or ``writing``."""
