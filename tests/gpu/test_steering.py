import pytest

import topictorch as tt


@pytest.mark.parametrize(("method", "options"), [(tt.LDA, {}), (tt.NMF, {}), (tt.NMF, {"loss": "kl"})])
def test_steered_fits_keep_to_the_card(gpu, themed_texts, method, options):
    first, grown = (
        tt.Corpus.from_texts(themed_texts(sizes), max_df=1) for sizes in [(20, 40, 0), (20, 40, 30)]
    )
    earlier = method(k=2, keywords={"fruit": ["applea", "appleb"]}, **options).fit(first, gpu)
    model = method(k=3, start=earlier, **options).fit(grown, gpu)
    for each in (model, model.refit(grown)):
        assert each.device.type == earlier.device.type == "cuda"
        assert [words[0][0] for words in each.top_words(1)] == ["a", "b", "c"]
