"""The graphs as a result: tables, figures and methods."""
