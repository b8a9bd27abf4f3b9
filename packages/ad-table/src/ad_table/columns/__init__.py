"""From the user's columns to the detector's matrix.

``survey`` decides once what each column is for. The features that it returns hold plain values
only, and turn any batch of rows into numbers.
"""
