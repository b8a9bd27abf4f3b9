"""Judge readings as they arrive, in bounded memory.

All that is known of a series is one record (``state``), and one loop (``loop``) takes each reading
through ``silence``, ``forecast``, ``views``, ``evidence``, ``routine``, ``alerts``, ``limits`` and
``cycles``. Nothing is kept from chunk to chunk but the records and two clocks, so it cannot matter
how the readings are divided.
"""
