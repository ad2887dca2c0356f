"""Counts the detectors' false alarms on ordinary files, and measures their CPU.

docs/policy/detectors.md has the results.
"""
