"""How people write numbers, amounts, durations and dates as text.

A file's cell, a text that is written through the API and a query's value are all read here.
"""


class TwoReadings(ValueError):
    """A text such as 1,234 or 03/04/2020 has two readings. The message says how to settle it."""
