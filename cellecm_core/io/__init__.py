"""Readers, the input check and exporters."""
