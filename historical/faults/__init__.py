"""Measures the effect of each published fault. `python -m historical.faults DATA` runs it.

Each module's `MEASURES` maps a slot of ../faults.md to a function from the data to its text.
"""
