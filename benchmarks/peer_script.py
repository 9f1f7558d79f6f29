"""What a careful user of the peers would write, from a table of texts to saved topics and scores.

python benchmarks/peer_script.py lda|nmf|lsa TABLE COLUMN K THREADS FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

SWEEPS = 200


def main(method: str, table: str, column: str, k: str, threads: str, folder: str) -> None:
    scan: Any = pl.scan_parquet if table.endswith(".parquet") else pl.scan_csv
    texts = scan(table).select(pl.col(column).fill_null("")).collect()[column]
    vectorizer = CountVectorizer(stop_words="english", min_df=5, max_df=0.5, max_features=20_000)
    counts, words = vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()
    if method == "lda":
        scores, topics, words = _sample(counts, words, int(k), int(threads))
    else:
        from sklearn.decomposition import NMF, TruncatedSVD

        model = NMF(int(k)) if method == "nmf" else TruncatedSVD(int(k), algorithm="arpack", tol=0.1)
        scores = model.fit_transform(TfidfTransformer().fit_transform(counts.astype(np.float32)))
        topics = model.components_
    top_words = [" ".join(words[np.argsort(-topic)[:10]]) for topic in topics]
    pl.DataFrame({"words": top_words}).write_csv(Path(folder, "topics.csv"))
    pl.DataFrame(scores, orient="row").write_csv(Path(folder, "documents.csv"))


def _sample(counts: Any, words: np.ndarray, k: int, threads: int) -> tuple[np.ndarray, ...]:
    import tomotopy

    model = tomotopy.LDAModel(k=k)
    for row in counts:
        model.add_doc(words[row.indices.repeat(row.data)].tolist())
    model.train(SWEEPS, workers=threads)
    scores = [document.get_topic_dist() for document in model.docs]
    topics = [model.get_topic_word_dist(topic) for topic in range(k)]
    return np.array(scores), np.array(topics), np.array(list(model.used_vocabs))


if __name__ == "__main__":
    main(*sys.argv[1:])
