"""From a table of texts to benchmark tokens.

The recipe is fixed here, apart from the product's text settings, so that figures stay comparable
when those change.
"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.tokens import Tokens
from topictorch.corpus import Corpus, read
from topictorch.errors import InputError

MIN_LETTERS = 3
MIN_DOCUMENTS_OF_A_WORD = 10
MAX_WORDS = 30_000
MIN_TOKENS = 3  # so that tweets are kept
MIN_DOCUMENTS = 10


def read_texts(path: Path, text: str) -> Corpus:
    """Without stems or phrases, which no peer finds."""
    plain: Any = {"stem": False, "min_df": None, "phrases": False, "cache": False}
    corpus = None if path.suffix == ".npz" else read(path, text=text, **plain)
    if corpus is None or corpus.texts is None:
        raise InputError(f"{path} holds no raw text; give --corpus a table of texts.")
    return corpus


def texts_of(corpus: Any) -> pl.Series:
    """In memory, where a large corpus keeps them on disk."""
    return corpus.texts.gather(np.arange(len(corpus.texts))).fill_null("")


def prepare(path: Path, text: str = "text", passage: int | None = None) -> Tokens:
    """Shuffled documents, or passages of `passage` words counted before any is dropped."""
    try:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
    except ImportError:
        raise InputError("Preparing texts needs scikit-learn's stop list: pip install scikit-learn") from None
    word = pl.col("word")
    part = pl.int_range(pl.len()).over("row") // passage if passage else pl.lit(0)
    tokens = (
        pl.LazyFrame({"text": texts_of(read_texts(path, text))})
        .select(pl.col("text").str.to_lowercase().str.replace_all(r"https?://\S+", " "))
        .select(word=pl.col("text").str.extract_all(r"\p{L}+"))
        .with_row_index("row")
        .explode("word")
        .drop_nulls()
        .select(word, document=pl.col("row").cast(pl.Int64) * 2**32 + part)
        .filter(word.str.len_chars() >= MIN_LETTERS, ~word.is_in(sorted(ENGLISH_STOP_WORDS)))
        .collect()
    )
    frequencies = tokens.group_by("word").agg(frequency=pl.col("document").n_unique())
    words = (
        frequencies.filter(
            pl.col("frequency").is_between(MIN_DOCUMENTS_OF_A_WORD, tokens["document"].n_unique() // 2)
        )
        .sort(-pl.col("frequency").cast(pl.Int64), word)
        .head(MAX_WORDS)["word"]
    )
    documents = (
        tokens.select("document", id=word.cast(pl.Enum(words), strict=False).to_physical().cast(pl.Int32))
        .drop_nulls()
        .group_by("document", maintain_order=True)
        .agg("id")
        .filter(pl.col("id").list.len() >= MIN_TOKENS)
        .sample(fraction=1, shuffle=True, seed=0)["id"]
    )
    if len(documents) < MIN_DOCUMENTS:
        raise InputError(
            f"Only {len(documents)} texts of {path} keep {MIN_TOKENS} words or more, and a benchmark needs "
            f"{MIN_DOCUMENTS}; use a larger corpus, or check --text and --passage."
        )
    offsets = np.r_[0, documents.list.len().to_numpy().cumsum(dtype=np.int64)]
    return Tokens(documents.explode().to_numpy(writable=True), offsets, words.to_list())
