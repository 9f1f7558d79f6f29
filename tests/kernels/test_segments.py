import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.kernels.test_fold_in import check_one_round
from topictorch import kernels
from topictorch.kernels import Csr, segments
from topictorch.kernels.fold_in import RULES
from topictorch.kernels.transpose import Transpose


@pytest.fixture(autouse=True, scope="module")
def short_segments():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "SEGMENT_ENTRIES", 3)
        patch.setattr(segments, "_SHORT", 1)
        yield


@given(st.lists(st.integers(0, 10), min_size=1, max_size=8))
def test_segments_are_short_and_add_up_to_their_rows(lengths):
    matrix = sp.csr_matrix((np.arange(10) < np.array(lengths)[:, None]) * np.arange(1, 11))
    with kernels.use("torch"):
        cut = segments.segments_of(Csr.from_scipy(matrix))
    assert set(cut.parts.indptr.diff().tolist()) <= {1, 2, 3}
    assert (cut.joins.to_scipy() @ cut.parts.to_scipy() != matrix).nnz == 0
    assert cut.rows.tolist() == cut.joins.to_scipy().nonzero()[0].tolist()


@pytest.mark.parametrize("block_entries", [None, 12])
def test_a_product_by_segments_matches_scipy(device, block_entries):
    matrix = sp.random(13, 6, 0.7, "csr", np.float32, np.random.default_rng(0)) @ sp.diags(
        [1.0, 0, 1, 1, 1, 0]
    )
    dense = torch.randn(13, 5, generator=torch.Generator().manual_seed(0))
    product = Transpose(Csr.from_scipy(matrix, device, block_entries)).times(dense.to(device))
    np.testing.assert_allclose(product.cpu(), matrix.T @ dense.numpy(), atol=1e-5)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("block_entries", [None, 12])
def test_counting_words_by_segments_matches_the_formula(rule, block_entries, device):
    check_one_round(5, rule, device, block_entries, documents=13, words=5)
