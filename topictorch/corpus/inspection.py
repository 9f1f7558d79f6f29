"""What to look at before fitting: terms, copies, and words that may be worth removing."""

import numpy as np
import polars as pl

from topictorch.blocks import spans
from topictorch.corpus.corpus import Corpus
from topictorch.corpus.summary import phrases_of
from topictorch.corpus.tokens import column_sums

_CONSIDERED, _SUGGESTED = 200, 30


def terms(corpus: Corpus) -> pl.DataFrame:
    """term, count, documents and is_phrase, commonest first."""
    documents, tokens = column_sums(corpus.counts)
    table = pl.DataFrame({"term": corpus.vocabulary, "count": tokens, "documents": documents})
    is_phrase = pl.col("term").is_in(pl.Series(list(phrases_of(corpus)), dtype=pl.String).implode())
    return table.with_columns(is_phrase=is_phrase).sort("count", "term", descending=[True, False])


def copies(corpus: Corpus) -> pl.DataFrame:
    """Each row that repeats an earlier one: its row (from 1) and id, that one's, and the kind of repeat."""
    rows = np.arange(len(corpus))
    is_exact = (corpus.first_copies != rows) & (np.diff(corpus.row_counts.indptr) > 0)
    first_alike = np.unique(corpus.row_copy_groups, return_index=True)[1][corpus.row_copy_groups]
    earlier = np.where(is_exact, corpus.first_copies, first_alike)
    later = np.flatnonzero(earlier != rows)
    ids = corpus.rows["id"]
    return pl.DataFrame(
        {
            "row": later + 1,
            "id": ids.gather(later),
            "kind": pl.Series(["near-duplicate", "duplicate"]).gather(is_exact[later].astype(int)),
            "of_row": earlier[later] + 1,
            "of_id": ids.gather(earlier[later]),
        }
    )


def generic_terms(corpus: Corpus) -> list[str]:
    """Widespread words that say least about what else a document holds, and so belong to no topic.

    A term's company is the distribution of the other terms in its documents. Generic terms keep company that
    is close to the whole corpus's, by Kullback-Leibler divergence.
    """
    counts = corpus.row_counts if corpus.options.pool else corpus.counts
    frequency = column_sums(counts)[0]
    widespread = np.argsort(-frequency, kind="stable")[:_CONSIDERED]
    widespread = widespread[frequency[widespread] >= 5]
    if len(widespread) < 2:
        return []
    company = np.zeros((len(widespread), len(widespread)))
    for first, last in spans(counts.indptr):
        common = counts[first:last, widespread].astype(np.float64)
        company += (common.sign().T @ common).toarray()
    expected = np.tile(company.diagonal(), (len(widespread), 1))
    for table in (company, expected):
        np.fill_diagonal(table, 0)
        table /= np.maximum(table.sum(1, keepdims=True), 1)
    ratio = np.divide(company, expected, out=np.ones_like(company), where=company > 0)
    divergence = (company * np.log(ratio)).sum(1)
    chosen = [
        i for i in np.argsort(divergence, kind="stable") if 0 < divergence[i] < 0.6 * np.median(divergence)
    ]
    phrases = phrases_of(corpus)
    return [term for i in chosen if (term := corpus.vocabulary[widespread[i]]) not in phrases][:_SUGGESTED]
