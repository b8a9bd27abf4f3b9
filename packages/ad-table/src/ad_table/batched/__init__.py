"""Jobs on input that is too large for memory, or that a cluster works on.

The input is a ``dataset`` of batches, cut from files by ``cutting``, and every step is a pass over
them. A ``runner`` makes the passes on threads, or on a Dask ``cluster``; only that differs.

``jobs`` has the order of the passes: ``sampling``; the ``census`` and the ``groups``, for the fit;
``scoring`` into the ``ledger``, which ranks; and ``writing``. Each reads its rows by ``rereading``.
``series`` first sorts the rows by time.
"""
