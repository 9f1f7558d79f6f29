import numpy as np
import pytest


@pytest.fixture(scope="session")
def overlapping():
    """Ten topics of 300 words that share half of their weight, as real ones do."""
    random = np.random.default_rng(0)
    return 0.5 * random.dirichlet(np.full(300, 0.05), 10) + 0.5 * random.dirichlet(np.ones(300))
