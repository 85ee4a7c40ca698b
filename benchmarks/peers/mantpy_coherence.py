"""Mantpy's coherence of the patches of a (channel, row, column) image in a .npy file."""

import json
import statistics
import sys
import timeit

import numpy as np
from mantpy._core._patching import feat_coherence

image, side = np.load(sys.argv[1]), int(sys.argv[2])
channels, rows, columns = image.shape
# Cutting the patches is not timed.
blocks = image.reshape(channels, rows // side, side, columns // side, side)
patches = blocks.transpose(1, 3, 0, 2, 4).reshape(-1, channels, side, side).copy()
times = timeit.repeat(lambda: feat_coherence(patches), number=1, repeat=7)
print(json.dumps({"seconds": statistics.median(times)}))
