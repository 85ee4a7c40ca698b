"""Marker levels by cell type, and by where the cells sit."""
