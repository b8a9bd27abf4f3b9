"""Judge readings as they arrive, in bounded memory.

All that is known of a series is one record (``state``), and one loop (``loop``) takes each reading
through ``silence``, ``forecast``, ``views``, ``evidence``, ``routine``, ``alerts`` and ``limits``.
Nothing else carries over to the next reading, so it cannot matter how they are divided into chunks.
"""
