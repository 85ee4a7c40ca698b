"""Screening every feature at once, with one error rate."""
