"""Settings, steps, the cache, the parallel map, progress, digests and errors."""
