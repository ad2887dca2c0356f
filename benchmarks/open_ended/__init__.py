"""Tasks whose writes cannot be known from the prompt, in an invented office.

docs/measurements/open-ended.md explains it.
"""
