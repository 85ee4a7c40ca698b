"""Making cell types from marker values."""
