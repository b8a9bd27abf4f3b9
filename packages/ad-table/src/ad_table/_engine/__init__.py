"""The one pipeline, in memory, on threads or on Dask, and where its scores are kept."""
