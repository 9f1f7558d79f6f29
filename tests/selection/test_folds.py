import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topictorch as tt
from topictorch.corpus.folds import LEFT_OUT, assign_folds, divided_clusters, hold_out
from topictorch.selection import plan, trials
from topictorch.selection.options import StudyOptions

SETTINGS = {"seed": 0, "k": 20, "device": "cpu", "kernels": "auto"}


@pytest.fixture(scope="module")
def reprinted():
    """120 stories, 20 of them again with a new ending, 30 copies of an advertisement, and an empty row."""
    random = np.random.default_rng(0)
    stories = [[f"w{n}" for n in random.integers(500, size=80)] for _ in range(120)]
    reprints = [[*story, "wire", "service"] for story in stories[:20]]
    return tt.Corpus.from_tokens([*stories, *reprints, *[["subscribe", "today"]] * 30, []])


@given(st.integers(2, 5), st.integers(0, 1000), st.sampled_from([1, 0.5]))
def test_copies_share_a_fold_and_folds_are_even(reprinted, folds, seed, share):
    assigned = assign_folds(reprinted, folds, seed, share)
    assert assigned[:20].tolist() == assigned[120:140].tolist()
    assert len(set(assigned[140:170])) == 1
    assert assigned[-1] == LEFT_OUT
    sizes = np.bincount(assigned[assigned != LEFT_OUT], minlength=folds)
    if share == 1:
        assert sizes.sum() == 170
        assert np.ptp(sizes) <= 1
    else:
        assert 55 <= sizes.sum() <= 85
        assert sizes.min() > 0


def test_sorted_documents_are_shuffled_into_every_fold(themed_texts):
    corpus = tt.Corpus.from_tokens([text.split() for text in themed_texts()])
    assert all(np.bincount(theme).min() > 20 for theme in assign_folds(corpus, 3, 0).reshape(3, 100))
    assert assign_folds(corpus, 3, 0).tolist() != assign_folds(corpus, 3, 1).tolist()


def clustered(names, copies=()):
    """A document for each of `names`, its cluster. Each pair in `copies` has the same words."""
    texts = [[f"w{row}", f"v{row}"] for row in range(len(names))]
    for original, copy in copies:
        texts[copy] = texts[original]
    return tt.Corpus.from_tokens(texts, metadata={"speech": names}, cluster="speech")


def spread_over_sides(names, sides):
    pairs = {(name, side) for name, side in zip(names, sides, strict=True) if name and side != LEFT_OUT}
    return {name for name, _ in pairs if sum(other == name for other, _ in pairs) > 1}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=25), st.integers(2, 4), st.integers(0, 99))
def test_a_cluster_stays_in_one_fold_unless_it_would_unbalance_them(sizes, folds, seed):
    names = [f"c{number}" for number, size in enumerate(sizes) for _ in range(size)] + [None] * 8
    corpus = clustered(names)
    assigned = assign_folds(corpus, folds, seed)
    divided = spread_over_sides(names, assigned)
    assert all(names.count(name) > len(names) / (2 * folds) for name in divided)
    assert divided_clusters(corpus, assigned) == len(divided)
    assert np.ptp(np.bincount(assigned, minlength=folds)) <= len(names) / (2 * folds)


def test_a_copy_joins_two_clusters_but_a_chain_of_copies_does_not_join_all():
    names = [f"c{row // 10}" for row in range(300)]
    for seed in range(5):
        assigned = assign_folds(clustered(names, [(0, 10)]), 3, seed)
        assert not spread_over_sides(names, assigned)
        assert assigned[0] == assigned[10]
    chain = [(row - 1, row) for row in range(10, 300, 10)]
    assigned = assign_folds(clustered(names, chain), 3, 0)
    assert all(assigned[original] == assigned[copy] for original, copy in chain)
    assert (assigned.reshape(30, 10)[:, 1:] == assigned[1::10, None]).all()
    assert np.bincount(assigned).min() >= 90


def test_a_sample_and_a_holdout_keep_clusters_together_too():
    names = [f"c{row // 10}" for row in range(300)]
    assigned = assign_folds(clustered(names), 3, 0, share=0.5)
    assert (assigned != LEFT_OUT).sum() == 150
    assert not spread_over_sides(names, assigned)
    training, held_out = hold_out(clustered(names), 0.2, 0)
    assert len(held_out) == 60
    assert not set(training.clusters) & set(held_out.clusters)
    with pytest.warns(tt.TopictorchWarning, match="2 of the clusters"):
        assert len(hold_out(clustered(["left", "right"] * 50), 0.2, 0)[1]) == 20


def test_too_few_distinct_documents_are_refused():
    with pytest.raises(tt.InputError, match="at least 6 distinct documents, and has 2"):
        assign_folds(tt.Corpus.from_tokens([["a", "b"], ["c", "d"]] * 20), 3, 0)


def planned(corpus, preset="default", device_type="cpu", **options):
    return plan.make_plan(corpus, corpus, StudyOptions.of(options, preset), SETTINGS, device_type, {})


@pytest.mark.parametrize("cached", [0, trials.CACHED_ENTRIES])
def test_a_fold_is_never_trained_on(reprinted, monkeypatch, cached):
    monkeypatch.setattr(trials, "CACHED_ENTRIES", cached)
    data = planned(reprinted, methods=["lda"]).data
    for number in range(3):
        fold = data.fold(number)
        assert (data.fold(number) is fold) == bool(cached)
        assert fold.training.counts.shape[0] + len(fold.test) == 170
        assert not {str(row) for row in fold.training.counts} & {str(row) for row in fold.test.counts}


def test_one_svd_a_fold_serves_every_k_and_the_longest_fits_come_first(reprinted):
    made = planned(reprinted, methods=["lsa", "nmf"], k=[5, 2, 10, 400], spectrum=30)
    assert [(trial.k, trial.cuts) for trial in made.trials if trial.method == "lsa"] == [(30, (2, 5, 10))] * 3
    assert [trial.k for trial in made.trials if trial.method == "nmf"] == [10] * 3 + [5] * 3 + [2] * 3
    assert made.skipped == {"lsa": [400], "nmf": [400]}


def test_the_default_grid_grows_with_the_corpus():
    tops = [plan.default_grid(n, 150 * n)[-1] for n in (100, 600, 2600, 100_000)]
    assert tops == [10, 20, 100, 200]


def test_only_the_default_samples_and_only_on_cpu(reprinted, monkeypatch):
    monkeypatch.setattr(plan, "CPU_TOKENS", reprinted.n_tokens // 2)
    assert planned(reprinted, methods=["lda"]).searched <= 85
    assert planned(reprinted, methods=["lda"], device_type="cuda").searched == 170
    assert planned(reprinted, "paper", methods=["lda"]).searched == 170


@pytest.mark.parametrize("as_published", [False, True])
def test_the_papers_preset(reprinted, as_published):
    made = planned(reprinted, "paper", as_published=as_published)
    assert made.grid == [5, 10, 20, 30, 50, 75, 100, 200, 300, 500]
    options = {trial.method: trial.model().options for trial in made.trials if trial.k in (None, 20)}
    assert len({trial.method for trial in made.trials}) == 8
    assert options["hdp"].truncation == 1000
    assert (options["lda"].alpha, options["nmf"].norm) == ((0.05, "none") if as_published else ("auto", "l2"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["bert"]}, "one of docnade"),
        ({"methods": []}, "one method or more"),
        ({"k": [0, 5]}, "at least 1"),
        ({"k": [2.5]}, "cannot be used"),
        ({"k": [9000], "methods": ["lsa"]}, "No K in study.k"),
        ({"folds": 1}, "from 2 to 20"),
        ({"seeds": [-1]}, "study.seeds"),
        ({"sample": 1.5}, "study.sample"),
        ({"alpha": [0.1]}, "study=priors"),
        ({"options": {"lda": {"etta": 1}}}, "Did you mean eta"),
        ({"options": {"lda": {"k": 1}}}, "study.k="),
        ({"methods": ["lda"], "k": range(1, 600), "seeds": 100}, "at most 20,000 fits"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(reprinted, options, message):
    with pytest.raises(tt.InputError, match=message):
        planned(reprinted, **options)
