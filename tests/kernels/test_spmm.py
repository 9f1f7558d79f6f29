import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

from topictorch.kernels import Csr, spmm
from topictorch.kernels.transpose import Transpose


def sparse_matrix(rows, columns, density=0.3, seed=0):
    """The first and last rows and the first column are empty."""
    random = np.random.default_rng(seed)
    dense = random.normal(size=(rows, columns)) * (random.random((rows, columns)) < density)
    dense[0] = dense[-1] = dense[:, 0] = 0
    return scipy.sparse.csr_matrix(dense.astype(np.float32))


def dense_matrix(rows, columns):
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("width", [1, 17, 70])
@pytest.mark.parametrize("block_entries", [None, 20])
def test_every_form_matches_scipy(device, width, block_entries):
    matrix, dense = sparse_matrix(6, 90), dense_matrix(90, width)
    product = spmm(Csr.from_scipy(matrix, device, block_entries), dense.to(device))
    np.testing.assert_allclose(product.cpu(), matrix @ dense.numpy(), atol=1e-4)


@pytest.mark.parametrize("rows", [9, 90])  # too few to repay packing the dense matrix, and enough
def test_every_width_matches_scipy_both_ways(rows):
    matrix = sparse_matrix(rows, 40)
    sparse = Csr.from_scipy(matrix)
    for width in range(1, 75):
        right, left = dense_matrix(40, width), dense_matrix(rows, width)
        np.testing.assert_allclose(spmm(sparse, right), matrix @ right.numpy(), atol=1e-4)
        np.testing.assert_allclose(Transpose(sparse).times(left), matrix.T @ left.numpy(), atol=1e-4)


def test_long_rows_of_a_wide_matrix(device):
    matrix, dense = sparse_matrix(3, 70_000, density=0.003), dense_matrix(70_000, 3)
    product = spmm(Csr.from_scipy(matrix, device), dense.to(device))
    np.testing.assert_allclose(product.cpu(), matrix @ dense.numpy(), atol=1e-4)


@pytest.mark.parametrize("width", [10, 20, 37, 50])
def test_a_row_has_the_same_bytes_alone(width):
    matrix, dense = sparse_matrix(90, 200), dense_matrix(200, width)
    assert torch.equal(spmm(Csr.from_scipy(matrix), dense)[7:8], spmm(Csr.from_scipy(matrix[7]), dense))


def test_a_matrix_without_entries_gives_zeros(device):
    empty = Csr.from_scipy(scipy.sparse.csr_matrix((3, 4)), device)
    assert not spmm(empty, torch.ones(4, 9, device=device)).any()
    assert not Transpose(empty).times(torch.ones(3, 9, device=device)).any()
    assert not Transpose(empty).moments().any()


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="of 5 rows, got 4"):
        spmm(Csr.from_scipy(sparse_matrix(3, 5)), torch.ones(4, 2))
    with pytest.raises(ValueError, match="of 3 rows, got 4"):
        Transpose(Csr.from_scipy(sparse_matrix(3, 5))).times(torch.ones(4, 2))


@given(st.integers(1, 20), st.integers(1, 20), st.floats(0, 1), st.integers(0, 99))
def test_both_ways_of_transposing_match_scipy(rows, columns, density, seed):
    matrix = sparse_matrix(rows, columns, density, seed)
    sparse, expected = Csr.from_scipy(matrix), matrix.T.tocsr()
    for transpose in (sparse.transposed(), sparse._transposed_by_sorting()):
        assert transpose.n_columns == rows
        assert (transpose.indptr.dtype, transpose.indices.dtype) == (torch.int64, torch.int32)
        assert transpose.indptr.tolist() == expected.indptr.tolist()
        assert transpose.indices.tolist() == expected.indices.tolist()
        assert transpose.values.tolist() == expected.data.tolist()


@pytest.mark.parametrize("block_entries", [None, 100])
def test_every_form_of_the_transpose_adds_up_its_parts(monkeypatch, device, block_entries):
    monkeypatch.setattr("topictorch.kernels.transpose._FEWEST_ENTRIES", 1)
    monkeypatch.setattr("topictorch.kernels.transpose.cpu._ROWS_A_PART", 50)
    matrix, dense = sparse_matrix(400, 5, density=0.5), dense_matrix(400, 3)
    transpose = Transpose(Csr.from_scipy(matrix, device, block_entries))
    assert len(transpose.slabs) == (2 if device.type == "cpu" else 1)
    np.testing.assert_allclose(transpose.times(dense.to(device)).cpu(), matrix.T @ dense.numpy(), atol=1e-4)
    cells = matrix.toarray().astype(float)
    np.testing.assert_allclose(transpose.moments().cpu(), [cells.sum(0), np.square(cells).sum(0)], atol=1e-9)


def test_a_column_of_millions_of_equal_terms_keeps_its_sum():
    """One float32 sum of them is 4% out."""
    rows = 4_000_000
    column = scipy.sparse.csr_matrix((np.full(rows, 0.1), np.zeros(rows, int), np.arange(rows + 1)))
    transpose = Transpose(Csr.from_scipy(column))
    assert float(transpose.times(torch.ones(rows, 1))) == pytest.approx(0.1 * rows, rel=1e-3)
    assert float(transpose.moments()[0]) == pytest.approx(0.1 * rows, rel=1e-7)
