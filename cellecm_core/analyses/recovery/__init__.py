"""Recovering simulated regions."""
