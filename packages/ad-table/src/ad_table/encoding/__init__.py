"""From parsed cells to the detector's matrix. ``encoder`` puts the other modules together."""
