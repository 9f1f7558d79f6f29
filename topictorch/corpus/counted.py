"""A corpus without its texts or their word order: all that a fit, a refit or a regression needs."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus.copies import first_alike
from topictorch.corpus.corpus import Corpus
from topictorch.corpus.options import DataOptions
from topictorch.corpus.prepare import Documents, arrange_documents
from topictorch.corpus.text.encoder import Encoder


class CountedCorpus(Corpus):
    """Its `row_copy_groups` are those of its run, in which stock answers already stand apart."""


@dataclass(frozen=True)
class Arrangement:
    """How a corpus's rows became its documents."""

    rows: pl.DataFrame  # the first row with the same text, and in the same pool and cluster if there are any
    documents: pl.DataFrame  # the row that each came from, and its set of copies if some were held out
    passages: sparse.csr_matrix | None  # their counts

    @classmethod
    def of(cls, corpus: Corpus, is_divided: bool) -> "Arrangement":
        clusters = None if corpus.clusters is None else first_alike(corpus.clusters)
        rows = {"first_copy": corpus.first_copies, "pool": corpus._pools, "cluster": clusters}
        documents = {"row": corpus.source_rows} | ({"copies": corpus.copy_groups} if is_divided else {})
        return cls(
            pl.DataFrame({name: values for name, values in rows.items() if values is not None}),
            pl.DataFrame(documents),
            corpus.counts if corpus.options.passage else None,
        )

    def corpus(
        self,
        row_counts: sparse.csr_matrix,
        encoder: Encoder,
        options: DataOptions,
        rows: pl.DataFrame,
        design: pl.DataFrame,
        input_rows: int | None,
    ) -> CountedCorpus:
        """`design` has each row's set of copies, and its date and group if there are any."""
        first = self.rows["first_copy"].to_numpy()
        pools = self.rows["pool"].to_numpy() if "pool" in self.rows else None
        if self.passages is None:
            whole = Documents(row_counts, None, np.arange(len(rows)))
            documents = arrange_documents(whole, first if options.deduplicate else None, pools)
        else:
            documents = Documents(self.passages, None, self.documents["row"].to_numpy())
        corpus = CountedCorpus(
            encoder=encoder,
            row_counts=row_counts,
            texts=None,
            options=options,
            counts=documents.counts,
            rows=rows,
            dates=design.get_column("date", default=None),
            groups=design.get_column("group", default=None),
            clusters=self.rows.get_column("cluster", default=None),
            source_rows=documents.rows,
            _tokens=None,
            row_tokens=None,
            first_copies=first,
            _ties=documents.rows,
            _pools=pools,
            input_rows=input_rows,
        )
        # Copies were found by the order of their words, so they cannot be found again.
        vars(corpus)["row_copy_groups"] = first_alike(design["copies"])
        if "copies" in self.documents:
            vars(corpus)["copy_groups"] = self.documents["copies"].to_numpy()
        return corpus
