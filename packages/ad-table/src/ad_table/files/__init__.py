"""Readers and writers. ``reading`` and ``writing`` choose the format; each has its own module."""
