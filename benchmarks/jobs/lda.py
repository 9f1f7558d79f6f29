"""LDA at our defaults, against Gibbs sampling and other libraries' online LDA."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import topictorch as tt
from benchmarks import gibbs
from benchmarks.bench import OURS, Bench, Row

PASSES = 10  # of the online peers, whose defaults stop far short of Gibbs's quality


def rows(bench: Bench) -> Iterator[Row]:
    for k in bench.k:
        seconds, model = bench.fit(partial(tt.LDA, k=k, seed=bench.seed))
        yield (ours := Row(f"K={k}", OURS, seconds, bench.scorer.judge(model.topic_word)))
        yield from (fit(bench, ours, k) for peer in bench.peers for fit in _FITS[peer])


def _tomotopy(bench: Bench, ours: Row, k: int) -> Row:
    import tomotopy

    return gibbs.row(bench, ours, partial(tomotopy.LDAModel, k=k, seed=bench.seed + 1), bench.scorer.judge)


def _gensim(bench: Bench, ours: Row, k: int) -> Row:
    from gensim import matutils, models
    from threadpoolctl import threadpool_limits

    bags = list(matutils.Sparse2Corpus(bench.tokens.train.counts, documents_columns=False))
    options = {"id2word": dict(enumerate(bench.tokens.words)), "passes": PASSES, "eval_every": None}
    # Its workers are processes, beside one that feeds them.
    kind, workers = (
        (models.LdaMulticore, {"workers": bench.threads - 1}) if bench.threads > 2 else (models.LdaModel, {})
    )
    with threadpool_limits(1 if workers else bench.threads):
        return bench.peer(
            ours,
            f"gensim {kind.__name__}, {PASSES} passes",
            lambda: kind(bags, k, random_state=bench.seed, **options, **workers).get_topics(),
            bench.scorer.judge,
        )


def _scikit_learn(bench: Bench, ours: Row, k: int) -> Row:
    from sklearn.decomposition import LatentDirichletAllocation

    counts = bench.tokens.train.counts
    model = LatentDirichletAllocation(
        k,
        learning_method="online",
        batch_size=min(4096, max(128, counts.shape[0] // 16)),
        max_iter=PASSES,
        n_jobs=bench.threads,
        random_state=bench.seed,
    )
    library = f"scikit-learn online, {PASSES} passes"
    return bench.peer(ours, library, lambda: model.fit(counts).components_, bench.scorer.judge)


def _topica(sampler: str, sweeps: int, bench: Bench, ours: Row, k: int, **options: Any) -> Row:
    import topica

    corpus = topica.Corpus.from_documents(bench.tokens.train.texts())

    def fit() -> Any:
        model = topica.LDA(k, sampler=sampler, seed=bench.seed, num_threads=bench.threads, **options)
        # Only the last state is kept, as with tomotopy; averaging would cost it further sweeps.
        model.fit(
            corpus,
            iters=sweeps,
            num_samples=1,
            sample_interval=1,
            keep_theta_draws=False,
            progress=False,
        )
        return model

    def judge(model: Any) -> dict[str, float]:
        return bench.scorer.judge(bench.tokens.align(model.topic_word, model.vocabulary))

    return bench.peer(ours, f"topica {sampler}, {sweeps} sweeps", fit, judge)


_FITS: dict[str, list[Callable[[Bench, Row, int], Row]]] = {
    "tomotopy": [_tomotopy],
    "gensim": [_gensim],
    "scikit-learn": [_scikit_learn],
    # None of its samplers is best on every measure, so each gets a row.
    "topica": [
        partial(_topica, "sparse", 200),
        # Its best perplexity on BBC and Reuters. By default alpha starts large, and is learned too late.
        partial(_topica, "warp", 400, alpha_sum=2.0, burn_in=50, optimize_interval=10),
        partial(_topica, "cvb0", 50),
    ],
}
PEERS = ("tomotopy",)
OPTIONAL_PEERS = ("gensim", "scikit-learn", "topica")
