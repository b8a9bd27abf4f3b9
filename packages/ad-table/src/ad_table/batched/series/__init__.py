"""Time series that do not fit in memory.

``ordering`` sorts the rows by series and time into runs of bounded size. ``shares`` divides that
order into tasks: several short series, or a stretch of a long one with its overlap. ``judge``
fits, scores and explains them, and ``outline`` thins them for drawing.
"""
