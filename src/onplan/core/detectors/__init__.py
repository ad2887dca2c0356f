"""Finds credentials, card numbers and national ids. `scan.scan` is the entry for a result.

Records and logs are masked by the same patterns, so those are in `core/text`.
RE2 finds the candidates, and only those are examined.
A short text with no sign of one loads neither RE2 nor python-stdnum.
"""

SECRET, CARD, NATIONAL_ID = LABELS = ("secret", "card", "national_id")
