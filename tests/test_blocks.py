import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix, vstack

from topictorch.blocks import row_blocks, row_fingerprints, row_lengths

matrices = st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=1, max_size=20)


@given(matrices, st.integers(1, 30), st.integers(0, 5))
def test_blocks_cover_every_row_once_and_keep_to_their_size(rows, size, row_size):
    spans, blocks = zip(*row_blocks(csr_matrix(rows), size, row_size), strict=True)
    assert vstack(blocks).toarray().tolist() == [row for span in spans for row in rows[span]] == rows
    assert all(block.shape[0] == 1 or block.nnz + row_size * block.shape[0] <= size for block in blocks)


@given(matrices)
def test_rows_share_a_fingerprint_only_if_they_are_equal(rows):
    prints = row_fingerprints(csr_matrix(rows))
    assert (prints[:, None] == prints).tolist() == [[a == b for b in rows] for a in rows]
    assert row_lengths(csr_matrix(rows)).tolist() == np.sum(rows, 1).tolist()
