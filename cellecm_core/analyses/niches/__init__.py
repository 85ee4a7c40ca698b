"""Niches, fitted once over the cohort."""
