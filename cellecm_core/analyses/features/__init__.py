"""The feature table, and comparing it between conditions."""
