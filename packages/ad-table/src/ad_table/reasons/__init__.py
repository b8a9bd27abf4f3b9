"""Put the detector's explanation of a row into the user's columns and units.

``blame`` asks the detector, ``rows`` picks the findings worth naming, and ``numbers``, ``groups``
and ``rare`` each word one kind of them.
"""
