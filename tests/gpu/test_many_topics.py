import pytest

import topictorch as tt
from benchmarks.planted import draw


def test_lda_from_clusters_fits_as_on_the_cpu(gpu):
    corpus = draw(300, 300, 10, mean_length=20).corpus
    with pytest.warns(tt.TopictorchWarning, match="still improving"):
        fits = [tt.LDA(k=260, passes=3).fit(corpus, device) for device in ("cpu", gpu)]
    expected, found = (fit.history[-1]["training perplexity"] for fit in fits)
    assert found == pytest.approx(expected, rel=0.01)
