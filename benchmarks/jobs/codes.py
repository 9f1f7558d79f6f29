"""How well LDA's leading topics agree with human codes, under the default text settings and plain ones.

--corpus is a folder with the Parquet files that `CASES` names; a case whose file is missing is skipped.
Agreement is adjusted mutual information, with K the number of codes, as the mean over `SEEDS` seeds. The rows
that keep no word are one more class, so that dropping them gains nothing. The time is that of reading.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from topictorch.errors import TopictorchWarning

PEERS = ()
USES_TOKENS = False
SEEDS = 8
SETTINGS = {"defaults": {}, "plain": {"stem": False, "min_df": None, "phrases": None}}

TEXT, TITLE = pl.col("text"), pl.col("title")
LEAD = TEXT.str.extract_all(r"\S+").list.head(40).list.join(" ")
BODY = TEXT.str.replace(r"(?s)^.*?\n\n", "")  # a post's header names its group
THREE_GROUPS = ("rec.sport.hockey", "sci.space", "talk.politics.mideast")
REUTERS_CODES = ("earn", "acq", "crude", "trade", "money-fx", "interest", "ship", "sugar")


@dataclass(frozen=True)
class Case:
    file: str
    code: str  # the column
    text: pl.Expr
    size: int | None = None  # of a random sample
    only: tuple[str, ...] = ()  # the rows that have one of these codes and no other

    def path(self, folder: Path) -> Path:
        return folder / f"{self.file}.parquet"

    def read(self, folder: Path) -> tuple[list[str], list[str]]:
        table = pl.read_parquet(self.path(folder)).select(text=self.text, code=self.code)
        if self.only:
            table = table.filter(pl.col("code").is_in(self.only))
        if self.size:
            table = table[np.random.default_rng(0).permutation(len(table))[: self.size]]
        return table["text"].to_list(), table["code"].to_list()


# The defaults were chosen on the first six. Choose nothing on the others.
CASES = {
    "tuned: BBC": Case("bbc_news", "category", TEXT),
    "tuned: 300 BBC leads": Case("bbc_news", "category", LEAD, 300),
    "tuned: BBC titles": Case("bbc_news", "category", TITLE),
    "tuned: 10kGNAD": Case("de_10kgnad", "category", TEXT),
    "tuned: 10kGNAD leads": Case("de_10kgnad", "category", LEAD),
    "tuned: bill titles": Case("bills_titles_107th", "label", TEXT),
    "held out: 2,000 posts": Case("20newsgroups", "group", BODY, 2000),
    "held out: 300 posts of 3 groups": Case("20newsgroups", "group", BODY, 300, THREE_GROUPS),
    "held out: Reuters": Case("reuters21578", "topics", TEXT, None, REUTERS_CODES),
    "held out: 500 Reuters leads": Case("reuters21578", "topics", LEAD, 500, REUTERS_CODES),
    "held out: THUCNews titles": Case("zh_thucnews_titles", "category", TEXT),
    "held out: 2,000 THUCNews titles": Case("zh_thucnews_titles", "category", TEXT, 2000),
}


def rows(bench: Bench) -> Iterator[Row]:
    cases = {name: case for name, case in CASES.items() if case.path(bench.path).is_file()}
    if not cases:
        files = ", ".join(sorted({case.path(bench.path).name for case in CASES.values()}))
        raise tt.InputError(f"Give --corpus a folder that holds some of {files}.")
    for name in filter(bench.wants, cases):
        texts, codes = cases[name].read(bench.path)
        for label, options in SETTINGS.items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", TopictorchWarning)  # these corpora are small on purpose
                seconds, corpus = bench.time(partial(tt.Corpus.from_texts, texts, **options))
                found = [agreement(corpus, codes, bench.seed + step, bench) for step in range(SEEDS)]
            quality = {"AMI": np.mean(found), "sd": np.std(found, ddof=1), "terms": len(corpus.vocabulary)}
            yield Row(name, f"{OURS}, {label}", seconds, quality)


def agreement(corpus: tt.Corpus, codes: list[str], seed: int, bench: Bench) -> float:
    from sklearn.metrics import adjusted_mutual_info_score

    model = tt.LDA(k=len(set(codes)), seed=seed).fit(corpus, bench.device)
    shares = model.transform(corpus).cpu().numpy()
    return adjusted_mutual_info_score(codes, np.where(np.isnan(shares[:, 0]), -1, shares.argmax(1)))
