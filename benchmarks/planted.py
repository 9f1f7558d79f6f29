"""Corpora drawn from LDA's own generative process, so that the true topics are known.

    python -m benchmarks.planted planted.npz --topics 20 --documents 20000

writes one as a token file for the runner, or as an archive of texts if the name ends in .parquet.
"""

import argparse
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, product
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import polars as pl

from benchmarks.tokens import Tokens
from topictorch.corpus import Corpus
from topictorch.storage.files import atomic

ALPHA = 0.08
LENGTH_SPREAD = 0.6  # the standard deviation of log length
MIN_LENGTH, MAX_LENGTH = 10, 8000
DOCUMENTS_AT_A_TIME = 120_000


@dataclass(frozen=True, eq=False)
class Planted:
    tokens: Tokens
    topic_word: np.ndarray  # (K, V); columns follow the corpus's vocabulary

    @cached_property
    def corpus(self) -> Corpus:
        return self.tokens.corpus()


def draw(
    documents: int = 119_480,
    words: int = 30_000,
    topics: int = 50,
    mean_length: int = 350,
    seed: int = 0,
    *,
    overlap: float = 0,
    spread: float = 1,
    themes: int | None = None,
) -> Planted:
    """Topics vary around Zipf frequencies, and lengths are log-normal. The default is a news archive.

    Each topic has the part `overlap` of its weight in common with all the others or, if they fall into
    `themes`, with those of its theme. The largest topic is `spread` times the smallest.
    """
    random = np.random.default_rng(seed)
    zipf = 1 / (np.arange(words) + 30)
    # The variation scales with the vocabulary, so that small corpora also have distinct topics.
    concentration = zipf / zipf.sum() * words / 15 + 0.005
    topic_word = random.dirichlet(concentration, topics)
    if overlap:
        common = random.dirichlet(concentration, themes or 1)[np.arange(topics) % (themes or 1)]
        topic_word += overlap * (common - topic_word)
    drawn = random.lognormal(np.log(mean_length) - LENGTH_SPREAD**2 / 2, LENGTH_SPREAD, documents)
    lengths = drawn.astype(np.int64).clip(MIN_LENGTH, MAX_LENGTH)
    blocks = np.split(lengths, range(DOCUMENTS_AT_A_TIME, documents, DOCUMENTS_AT_A_TIME))
    sizes = np.geomspace(1, spread, topics)
    prior = ALPHA * (sizes / sizes.mean())
    ids = np.concatenate([_words(block, topic_word, prior, random) for block in blocks])
    vocabulary = [f"w{word}" for word in range(words)]
    return Planted(Tokens(ids, np.r_[0, lengths.cumsum()], vocabulary), topic_word)


def _words(
    lengths: np.ndarray, topic_word: np.ndarray, prior: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw each topic's words in one go, then deal them to their documents in a random order."""
    topics, words = topic_word.shape
    per_topic = random.multinomial(lengths, random.dirichlet(prior, len(lengths)))  # (N, K)
    ids = np.concatenate(
        [random.choice(words, n, p=p) for n, p in zip(per_topic.sum(0), topic_word, strict=True)]
    )
    owners = np.repeat(np.tile(np.arange(len(lengths)), topics), per_topic.T.ravel())
    return ids[np.argsort(owners << 32 | random.integers(2**32, size=len(ids)), kind="stable")].astype(
        np.int32
    )


def as_archive(tokens: Tokens) -> pl.DataFrame:
    """Texts of made-up words that no stop list has, with dates over 30 years and eight outlets."""
    letters = islice(product(ascii_lowercase, repeat=4), len(tokens.words))
    spelled = np.array([list(f"{''.join(word)}qo ".encode()) for word in letters], np.uint8)
    texts = pl.concat(
        pl.Series([spelled[tokens.ids[start:stop]].tobytes() for start, stop in block]).cast(pl.String)
        for block in np.array_split(list(pairwise(tokens.offsets)), len(tokens) // DOCUMENTS_AT_A_TIME + 1)
    )
    number = np.arange(len(tokens))
    dates = np.datetime64("1990-01-01") + number * 10_957 // len(tokens)
    return pl.DataFrame({"id": number, "date": dates, "outlet": number % 8, "text": texts})


def main() -> None:
    from benchmarks.arguments import positive

    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", argument_default=argparse.SUPPRESS)
    parser.add_argument("out", type=Path, help="a new .npz or .parquet file")
    for size in ("--documents", "--words", "--topics", "--mean-length"):
        parser.add_argument(size, type=positive)
    sizes = vars(parser.parse_args())
    out = sizes.pop("out")
    if out.exists() or out.suffix not in (".npz", ".parquet"):
        parser.error(f"{out} must be a new file whose name ends in .npz or .parquet")
    tokens = draw(**sizes).tokens
    if out.suffix == ".npz":
        tokens.save(out)
    else:
        with atomic(out) as draft:
            as_archive(tokens).write_parquet(draft)


if __name__ == "__main__":
    main()
