"""How often a document's leading keyword topic is its human code, beside topica's KeyATM and SeededLDA.

--corpus is a folder with the Parquet files that `CASES` names; a case whose file is missing is skipped.
Each code gets the `KEYWORDS` words that go with it best by chi-squared, and `FREE` topics have none. All
libraries get the same tokens and keywords. The time is that of the fit and of the documents' shares.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.jobs.codes import BODY, REUTERS_CODES, TEXT, Case
from topictorch.errors import TopictorchWarning

PEERS = ("topica",)
USES_TOKENS = False
KEYWORDS, FREE = 5, 2
SWEEPS = 500  # of KeyATM. Its default of 1,500 takes three times as long.

# The method was tuned on the first four. Choose nothing on the others.
CASES = {
    "tuned: BBC": Case("bbc_news", "category", TEXT),
    "tuned: bill titles": Case("bills_titles_107th", "label", TEXT),
    "tuned: 10kGNAD": Case("de_10kgnad", "category", TEXT),
    "tuned: 3,000 Reuters": Case("reuters21578", "topics", TEXT, 3000, REUTERS_CODES),
    "held out: 2,000 posts": Case("20newsgroups", "group", BODY, 2000),
    "held out: 10,000 THUCNews titles": Case("zh_thucnews_titles", "category", TEXT, 10_000),
}


@dataclass(frozen=True)
class Coded:
    corpus: tt.Corpus  # whose rows all have words
    codes: np.ndarray  # of each row, as the number of its keyword topic
    keywords: dict[str, list[str]]

    @classmethod
    def of(cls, case: Case, folder: Path) -> "Coded":
        texts, labels = case.read(folder)
        corpus = tt.Corpus.from_texts(texts, phrases=False)
        has_words = np.diff(corpus.counts.indptr) > 0
        corpus = corpus.subset(has_words)
        names, codes = np.unique(np.array(labels)[has_words], return_inverse=True)
        holds, is_coded = (corpus.counts > 0).astype(float), np.eye(len(names))[codes]
        share = np.asarray(holds.mean(0)).ravel()
        covariance = (holds.T @ is_coded).T / len(codes) - np.outer(is_coded.mean(0), share)
        best = np.argsort(-covariance / np.sqrt(share * (1 - share)), axis=1, kind="stable")[:, :KEYWORDS]
        words = np.array(corpus.vocabulary)[best].tolist()
        return cls(corpus, codes, dict(zip(names.tolist(), words, strict=True)))

    def tokens(self) -> list[list[str]]:
        words = np.array(self.corpus.vocabulary, object)[self.corpus.tokens]
        return [words[start:stop].tolist() for start, stop in pairwise(self.corpus.offsets)]

    def judge(self, shares: np.ndarray) -> dict[str, float]:
        leading = np.asarray(shares)[:, : len(self.keywords)].argmax(1)
        return {"accuracy": float((leading == self.codes).mean())}


def rows(bench: Bench) -> Iterator[Row]:
    cases = {name: case for name, case in CASES.items() if case.path(bench.path).is_file()}
    if not cases:
        files = ", ".join(sorted(case.path(bench.path).name for case in CASES.values()))
        raise tt.InputError(f"Give --corpus a folder that holds some of {files}.")
    for name in filter(bench.wants, cases):
        coded, found = Coded.of(cases[name], bench.path), []
        for method in (tt.LDA, tt.NMF):
            fit = partial(ours, method, coded.keywords, bench)
            fit(coded.corpus)  # loads the kernels
            # A new Corpus, for which nothing is cached.
            seconds, shares = bench.time(fit, partial(coded.corpus.subset, slice(None)))
            found.append(Row(name, f"{OURS} {method.__name__}", seconds, coded.judge(shares)))
        yield from found
        for library, peer in TOPICA.items() if "topica" in bench.peers else ():
            fit = partial(peer, coded.tokens(), coded.keywords, bench.seed, bench.threads)
            yield bench.peer(found[0], library, fit, coded.judge)


def ours(method: type, keywords: dict[str, list[str]], bench: Bench, corpus: tt.Corpus) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TopictorchWarning)
        model = method(k=len(keywords) + FREE, seed=bench.seed, keywords=keywords).fit(corpus, bench.device)
    return model.transform(corpus).cpu().numpy()


def key_atm(tokens: list[list[str]], keywords: dict[str, list[str]], seed: int, threads: int) -> np.ndarray:
    import topica

    model = topica.KeyATM(keywords, num_topics=len(keywords) + FREE, seed=seed, num_threads=threads)
    model.fit(tokens, iters=SWEEPS, keep_theta_draws=False)
    return model.doc_topic


def seeded_lda(
    tokens: list[list[str]], keywords: dict[str, list[str]], seed: int, threads: int
) -> np.ndarray:
    import topica

    model = topica.SeededLDA(keywords, residual=FREE, seed=seed, num_threads=threads)
    model.fit(tokens, keep_theta_draws=False)
    return model.doc_topic


TOPICA = {f"topica KeyATM, {SWEEPS} sweeps": key_atm, "topica SeededLDA": seeded_lda}
