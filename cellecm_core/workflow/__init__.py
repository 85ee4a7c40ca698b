"""Steps, settings, the disk cache, the workspace and background jobs."""
