"""Settings, steps, the cache, the parallel map, progress, digests and errors."""

from cellecm_core.engine.places import place_compiled_kernels

place_compiled_kernels()
