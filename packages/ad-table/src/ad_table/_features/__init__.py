"""The matrix that a detector sees: scales, gaps and groups."""
