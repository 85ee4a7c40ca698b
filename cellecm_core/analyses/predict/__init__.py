"""Applying a saved model."""
