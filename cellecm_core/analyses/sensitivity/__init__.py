"""Whether findings survive nearby settings."""
