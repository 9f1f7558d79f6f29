"""A study of one method over --k, against topica's search_k and the usual gensim loop on the same folds.

Each fit is scored on its held-out fold and by coherence. Ours counts all four coherences and also refits
the recommended model; gensim counts c_v and u_mass, and search_k counts c_npmi, as it takes only one.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.jobs.lda import PASSES
from topictorch.corpus.folds import assign_folds
from topictorch.settings import defaults

PEERS = ("topica", "gensim")
FOLDS = defaults("study/default")["folds"]

Texts = list[list[str]]


def rows(bench: Bench) -> Iterator[Row]:
    texts, dealt = bench.tokens.texts(), assign_folds(bench.tokens.corpus(), FOLDS, bench.seed)
    folds = [
        tuple(
            [text for text, at in zip(texts, dealt, strict=True) if (at == fold) == held]
            for held in (False, True)
        )
        for fold in range(FOLDS)
    ]
    for method in ("lda", "nmf", "lsa"):
        case = f"{method}, K={','.join(map(str, bench.k))}, {FOLDS} folds"
        if not bench.wants(case):
            continue
        options = {"seed": bench.seed, "device": str(bench.device), "sample": None, "progress": False}
        seconds, _ = bench.time_ours(partial(tt.study, methods=[method], k=bench.k, **options), bench.tokens)
        yield (ours := Row(case, OURS, seconds))
        if "topica" in bench.peers:
            yield bench.peer(ours, "topica search_k", partial(_topica, bench, method, folds))
        if "gensim" in bench.peers and method == "lda":
            yield bench.peer(ours, f"gensim loop, {PASSES} passes", partial(_gensim, bench, folds))


def _topica(bench: Bench, method: str, folds: list[tuple[Texts, ...]]) -> list[Any]:
    import topica

    options: Any = {"model": method, "seed": bench.seed, "coherence_type": "c_npmi", "n_jobs": bench.threads}
    # It has no held-out measure for the other two.
    return [
        topica.search_k(training, bench.k, held_out=test if method == "lda" else None, **options)
        for training, test in folds
    ]


def _gensim(bench: Bench, folds: list[tuple[Texts, ...]]) -> list[float]:
    from gensim import corpora, models

    scores = []
    for training, test in folds:
        words = corpora.Dictionary(training)
        bags, held_out = ([words.doc2bow(text) for text in part] for part in (training, test))
        for k in bench.k:
            model = models.LdaModel(bags, k, words, passes=PASSES, eval_every=None, random_state=bench.seed)
            scores.append(model.log_perplexity(held_out))
            for measure in ("c_v", "u_mass"):
                given = {"texts": training, "corpus": bags, "coherence": measure, "processes": bench.threads}
                scores.append(models.CoherenceModel(model, topn=10, **given).get_coherence())
    return scores
