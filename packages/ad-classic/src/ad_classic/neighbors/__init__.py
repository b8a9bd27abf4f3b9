"""Exact nearest neighbours, by a tree or by matrix products, whichever suits the data."""

from ad_classic.neighbors._index import METRICS, NeighborIndex

__all__ = ["METRICS", "NeighborIndex"]
