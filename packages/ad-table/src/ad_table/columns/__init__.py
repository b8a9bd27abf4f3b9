"""From the user's columns to parsed cells.

``survey`` decides once what each column is for. The features that it returns hold plain values
only, so a later file can be read with them.
"""
