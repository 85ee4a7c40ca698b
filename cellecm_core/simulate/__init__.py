"""Seeded synthetic cohorts."""
