"""Does a study find the levels that people see, or that were planted, and is its answer steady?

--corpus is a folder with the Parquet files that `CASES` names. Each case is studied with LDA alone: as it is,
with another seed, with its rows shuffled, and with a grid that goes twice as far. `steps` is the most that
those move the answer along the grid. `ARI` is LDA's adjusted Rand index with the codes at the best of the
first study's levels, as a share of the best at any K of the grid.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.jobs.codes import BODY, LEAD, REUTERS_CODES, TEXT, Case
from benchmarks.planted import draw
from topictorch.analysis.codes import agreement
from topictorch.errors import TopictorchWarning
from topictorch.selection.matching import leading
from topictorch.selection.plan import LADDER

PEERS = ()
USES_TOKENS = False

GROUPS = (
    *("alt.atheism", "comp.graphics", "comp.os.ms-windows.misc", "comp.sys.ibm.pc.hardware"),
    *("comp.sys.mac.hardware", "comp.windows.x", "misc.forsale", "rec.autos", "rec.motorcycles"),
    *("rec.sport.baseball", "rec.sport.hockey", "sci.crypt", "sci.electronics", "sci.med", "sci.space"),
    *("soc.religion.christian", "talk.politics.guns", "talk.politics.mideast", "talk.politics.misc"),
    "talk.religion.misc",
)


def newsgroups(n: int, seed: int, posts: int = 300) -> Case:
    """So many posts of each of `n` random groups, on average."""
    groups = np.random.default_rng(seed).permutation(GROUPS)[:n].tolist()
    return Case("20newsgroups", "group", BODY, n * posts, tuple(groups))


# The rule was chosen on the tuned cases, and on further corpora of their kinds. Choose nothing on the others.
CASES = {
    "tuned: BBC": Case("bbc_news", "category", TEXT),
    "tuned: BBC leads": Case("bbc_news", "category", LEAD),
    "tuned: 10kGNAD": Case("de_10kgnad", "category", TEXT),
    "tuned: bill titles": Case("bills_titles_107th", "label", TEXT),
    "tuned: 3 newsgroups": newsgroups(3, 1, 600),
    "tuned: 5 newsgroups": newsgroups(5, 2),
    "tuned: 8 newsgroups": newsgroups(8, 3),
    "tuned: 14 newsgroups": newsgroups(14, 4),
    "held out: Reuters": Case("reuters21578", "topics", TEXT, None, REUTERS_CODES),
    "held out: Reuters, 6 small codes": Case("reuters21578", "topics", TEXT, None, REUTERS_CODES[2:]),
    "held out: THUCNews titles": Case("zh_thucnews_titles", "category", TEXT),
    "held out: 3 newsgroups": newsgroups(3, 11),
    "held out: 4 newsgroups": newsgroups(4, 12, 500),
    "held out: 6 newsgroups": newsgroups(6, 13),
    "held out: 10 newsgroups": newsgroups(10, 14),
    "held out: 20 newsgroups": newsgroups(20, 15, 250),
    "held out: 3 other newsgroups": newsgroups(3, 41, 500),
    "held out: 5 newsgroups": newsgroups(5, 42, 400),
    "held out: 8 newsgroups": newsgroups(8, 43),
    "held out: 12 newsgroups": newsgroups(12, 44, 250),
}
UNEVEN = {"overlap": 0.5, "spread": 6}
PLANTED: dict[str, Callable[..., Any]] = {
    "planted: 5": partial(draw, 500, 1000, 5, 70),
    "planted: 20": partial(draw, 1200, 1000, 20, 70),
    "planted: 50": partial(draw, 2400, 1000, 50, 70),
    "planted: 10, uneven": partial(draw, 1500, 1500, 10, 80, **UNEVEN),
    "planted: 20, uneven": partial(draw, 2500, 1500, 20, 80, **UNEVEN),
    "planted: 4 themes of 5": partial(draw, 2000, 1500, 20, 80, overlap=0.5, themes=4),
}


def rows(bench: Bench) -> Iterator[Row]:
    study = partial(tt.study, methods=["lda"], device=str(bench.device), seed=bench.seed, progress=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TopictorchWarning)  # a study tries bad K on purpose
        for name in filter(bench.wants, PLANTED):
            for seed in range(bench.seed, bench.seed + 3):
                seconds, found = bench.time(partial(study, PLANTED[name](seed).corpus))
                yield Row(f"{name}, seed {seed}", _answer(found), seconds)
        tokens = PLANTED["planted: 20"](bench.seed).tokens
        if bench.wants(name := "planted: shuffled words"):
            noise = replace(tokens, ids=np.random.default_rng(bench.seed).permutation(tokens.ids))
            seconds, found = bench.time(partial(study, noise.corpus()))
            yield Row(name, _answer(found), seconds)
        for name, case in CASES.items():
            if bench.wants(name) and case.path(bench.path).is_file():
                yield _real(name, *case.read(bench.path), study, bench)


def _real(name: str, texts: list[str], codes: list[str], study: Any, bench: Bench) -> Row:
    corpus = tt.Corpus.from_texts(texts)
    seconds, first = bench.time(partial(study, corpus))
    grid, shuffled = first.findings.info.grid, np.random.default_rng(bench.seed).permutation(len(texts))
    ladder = [*LADDER, 300, 400]
    others = [
        study(corpus, seed=bench.seed + 1),
        study(tt.Corpus.from_texts([texts[row] for row in shuffled])),
        study(corpus, k=[k for k in ladder if k <= 2 * grid[-1]]),
    ]
    index = {}
    for k in grid:
        shares = tt.LDA(k=k, seed=bench.seed).fit(corpus, bench.device).transform(corpus).cpu().numpy()
        index[k] = agreement(leading(shares, signed=False), pl.Series(codes)).adjusted_rand
    quality = {
        "ARI": max(index[k] for k in first.levels) / max(index.values()),
        "best K": max(index, key=index.__getitem__),
        **{what: each.k for what, each in zip(("other seed", "shuffled", "doubled"), others, strict=True)},
        "steps": max(abs(ladder.index(each.k) - ladder.index(first.k)) for each in others),
    }
    return Row(name, _answer(first), seconds, quality)


def _answer(study: tt.Study) -> str:
    return f"{OURS}: K={study.k}, levels {study.levels}"
