"""A source gives partitions of cells as they were written; writers take them."""
