"""Model files: what they hold, and how older ones are converted."""
