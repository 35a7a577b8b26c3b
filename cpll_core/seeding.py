"""Independent random streams from one seed."""

import zlib

import numpy as np

from cpll_core.checks import check_seed


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The same seed and purpose always give the same numbers; other purposes give others."""
    return np.random.default_rng([check_seed(seed), zlib.crc32(purpose.encode())])
