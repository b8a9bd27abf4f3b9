"""Ranking detectors without labels."""
