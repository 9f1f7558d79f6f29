"""Any of the methods as a scikit-learn transformer."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from topictorch.corpus import Corpus, Encoder
from topictorch.corpus.inputs import sum_columns
from topictorch.corpus.options import DataOptions
from topictorch.errors import InputError
from topictorch.kernels import Csr
from topictorch.methods.registry import Method, is_method, method_named
from topictorch.settings import require


class TopicTransformer(TransformerMixin, BaseEstimator):
    """From texts, or a matrix of word counts, to each document's scores on the topics.

    `method` is a name or a class. `options` holds the method's options and the text settings, such as
    {"eta": 0.05, "min_df": 2}. The fitted model is `model_`.
    """

    def __init__(
        self,
        method: str | Method = "lda",
        k: int = 20,
        seed: int = 0,
        options: Mapping[str, Any] | None = None,
        device: str = "auto",
    ) -> None:
        self.method, self.k, self.seed, self.options, self.device = method, k, seed, options, device

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        corpus = self._fit(X := list(X) if isinstance(X, Iterator) else X)
        return self._scores(corpus if corpus.input_rows is None else self._documents(X))  # not just a sample

    def transform(self, X: Any) -> np.ndarray:
        """A document with no known word gets the scores of an empty one, such as LDA's prior, and not NaN."""
        return self._scores(self._documents(X))

    def score(self, X: Any, y: Any = None) -> float:
        """The method's held-out measure, negated if need be so that higher is better."""
        documents = self._documents(X)
        value = self.model_.heldout(documents, self.seed)
        return value if self.model_.heldout_measure.higher_is_better else -value

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "model_")
        if not self.takes_texts_:
            _check_feature_names_in(self, input_features, generate_names=False)
        return np.array([f"topic_{topic}" for topic in range(self.model_.k)], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.input_tags.string = True
        tags.input_tags.categorical = True  # scikit-learn's only way to say whole numbers
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fit(self, X: Any) -> Corpus:
        for learned in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, learned)  # an earlier fit may have been to another kind of input
        method = method_named(self.method) if isinstance(self.method, str) else self.method
        require(is_method(method), "method", method, "a name, or a class such as tt.LDA")
        options = dict(self.options or {})
        if misplaced := sorted({"k", "seed", "device"} & set(options)):
            raise InputError(f"{misplaced[0]} is a parameter of TopicTransformer; take it out of options.")
        of_data = {field.name for field in fields(DataOptions)} - {
            field.name for field in fields(method.Options)
        }
        settings = {name: options.pop(name) for name in of_data & set(options)}
        model = method.build(self.k, self.seed, **options)
        X = list(X) if isinstance(X, Iterator) else X
        if isinstance(X, str | Corpus):
            raise InputError("TopicTransformer takes a list of texts, or a matrix of counts.")
        takes_texts = not sparse.issparse(X) and any(isinstance(cell, str) for cell in _column(X))
        if takes_texts:
            corpus = Corpus.from_texts(_column(X), **settings)
        else:
            counts = self._counts(X, reset=True)
            words = getattr(self, "feature_names_in_", [f"x{column}" for column in range(counts.shape[1])])
            corpus = Corpus.from_counts(counts, words, **settings)
            self.word_ids_ = _word_ids(list(words), corpus.encoder)
        self.model_, self.takes_texts_ = model.fit(corpus, self.device), takes_texts
        return corpus

    def _documents(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        if not self.takes_texts_:
            return sum_columns(self._counts(X, reset=False), self.word_ids_, len(self.model_.vocabulary))
        X = list(X) if isinstance(X, Iterator) else X
        if len(getattr(X, "shape", ())) == 2 and (width := X.shape[1]) > 1:  # a matrix's words are unknown
            raise InputError(f"This transformer was fitted to texts, so give it one column, not {width}.")
        return _column(X) or X  # the model says what is wrong

    def _counts(self, X: Any, reset: bool) -> Any:
        fewest = 2 if reset else 1  # topics are words that occur together
        checks = {"accept_sparse": "csr", "ensure_min_features": fewest, "ensure_non_negative": True}
        return sparse.csr_matrix(validate_data(self, X, reset=reset, **checks))

    def _scores(self, documents: Any) -> np.ndarray:
        model = self.model_
        scores = model.transform(documents).cpu().numpy()
        if (is_empty := np.isnan(scores[:, 0])).any():
            nothing = Csr.from_scipy(sparse.csr_matrix((1, len(model.vocabulary))), model.device)
            scores[is_empty] = model.infer(nothing).cpu().numpy()
        return scores


def _word_ids(words: list[str], encoder: Encoder) -> np.ndarray:
    """The term that each column went into, or -1. `encoder.ids_of` would give a pruned "Tax" to "tax"."""
    ids = {stem: at for at, stem in enumerate(encoder.stems or encoder.vocabulary)}
    is_counted = np.array(encoder.rules.number_words(words, 0)) >= 0
    return np.where(is_counted, [ids.get(stem, -1) for stem in encoder.rules.stems(words)], -1)


def _column(X: Any) -> list[Any]:
    """The cells of a list, a series or a table of one column; otherwise none."""
    cells = X if hasattr(X, "shape") else np.asarray(X, object)
    is_column = len(cells.shape) == 1 or cells.shape[1:] == (1,)
    return np.asarray(cells, object).ravel().tolist() if is_column else []
