import numpy as np
import pytest
import scipy.sparse
import torch
from sklearn.preprocessing import normalize

from topictorch.kernels import Csr
from topictorch.kernels.tfidf import tfidf


@pytest.mark.parametrize("unit_rows", [False, True])
@pytest.mark.parametrize("block_entries", [None, 20])
def test_every_form_matches_scikit_learn(device, unit_rows, block_entries):
    random = np.random.default_rng(0)
    counts, idf = random.poisson(0.5, (12, 40)), random.random(40)
    counts[0] = counts[-1] = counts[3, 1:] = idf[0] = 0  # rows without words, and one without weight
    counts[3, 0], counts[5, 5] = 2, 1_500_000_000
    sparse = Csr.from_scipy(scipy.sparse.csr_matrix(counts), device, block_entries)
    weights = tfidf(sparse, torch.tensor(idf), unit_rows).to_scipy().toarray()
    np.testing.assert_allclose(weights, normalize(counts * idf) if unit_rows else counts * idf, rtol=1e-5)


def test_an_idf_that_would_be_read_out_of_bounds_is_refused():
    with pytest.raises(ValueError, match="of 3 words"):
        tfidf(Csr.from_scipy(scipy.sparse.eye(3, format="csr")), torch.ones(2))
