"""The ``ad`` command. In Python, use ``ad_table.detect``."""
