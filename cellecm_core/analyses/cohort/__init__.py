"""The cohort as it was read."""
