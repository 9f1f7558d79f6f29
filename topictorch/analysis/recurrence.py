"""Which topics are real? Fit afresh to halves of the documents, at other K and by another method, and look.

Every fit has a new seed and a new start. One that began from the model's own topics, as the refits of effects
do, would find surplus topics again almost as well as true ones.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from topictorch import __version__, kernels
from topictorch.analysis.checks import OtherFit, Recurrence
from topictorch.analysis.refits import Fits, default_refits, refit_cost
from topictorch.corpus import Corpus
from topictorch.corpus.folds import hold_out
from topictorch.engines.local import code_version
from topictorch.errors import FitError, record_warnings
from topictorch.methods.core.model import TopicModel
from topictorch.methods.registry import Method, method_named
from topictorch.selection.matching import MATCH, best_matches, correlations
from topictorch.storage.arrays import Entry
from topictorch.storage.checksums import digest, source_digest

_COMPARED_ROWS = 50_000  # at most
_NEAR = (0.1, 0.25)  # the neighbouring K differ by these shares
_WORDS = 5


@dataclass(frozen=True, eq=False)
class Comparison:
    """What the fits share. A worker gets it once."""

    corpus: Corpus  # in the model's terms
    rows: np.ndarray  # on which the topics are compared
    scores: np.ndarray  # the model's, of those rows
    seed: int
    device: str
    kernels: str


@dataclass(frozen=True, eq=False)
class Refit:
    varies: str  # "documents", "k" or "method"
    name: str
    method: Method
    k: int
    options: dict[str, Any]
    number: int = 0


def measure_recurrence(
    model: TopicModel[Any], corpus: Corpus, refits: int | None, fits: Fits, seed: int
) -> Recurrence:
    """`corpus` is in the model's terms, and has the clusters that are to stay whole."""
    scored = np.flatnonzero(np.diff(corpus.row_counts.indptr))
    rows = np.sort(np.random.default_rng(seed).permutation(scored)[:_COMPARED_ROWS])
    shared = Comparison(corpus, rows, _scores(model, corpus, rows), seed, fits.device, fits.kernels)
    planned = _plan(model, refits or default_refits(model, corpus))
    fingerprint = _fingerprint(model, shared, fits)
    keyed = {digest(fingerprint, refit.name, refit.number)[:32]: refit for refit in planned}
    outcomes = dict(fits.map("Refitting", fit_and_match, shared, keyed, refit_cost(model, corpus)))

    halves, others, failures, warnings = [], [], [], []
    for refit in planned:
        if not isinstance(outcome := outcomes[refit], Exception):
            if refit.varies == "documents":
                halves.append(outcome)
            else:
                matches = outcome["correlation"], outcome["found"], outcome["words"]
                others.append(OtherFit(refit.varies, refit.name, refit.k, *matches))
        elif refit.varies == "documents":
            failures.append(outcome)
        else:
            warnings.append(f"The fit with {refit.name} is left out. {outcome}")
    if len(failures) > len(halves):
        raise FitError(
            f"The topics could not be fitted again to half of the documents. {failures[0]} "
            "With validate.refits=0 the other checks are made."
        )
    if failures:
        warnings.append(f"{len(failures):,} of the refits failed, and are left out. {failures[0]}")
    return Recurrence(
        refits=len(halves),
        recurs=np.mean([half["found"] for half in halves], 0).tolist(),
        twins=np.argwhere(np.triu(correlations(shared.scores, shared.scores) >= MATCH, 1)).tolist(),
        divides_clusters=any(half["divides_clusters"] for half in halves),
        keyword_topics=len(model.keyword_topics),
        others=others,
        warnings=warnings,
    )


def fit_and_match(shared: Comparison, refit: Refit) -> Entry:
    """Refits come in pairs, whose halves make up the whole."""
    corpus = shared.corpus
    with record_warnings(quietly=True) as of_divided_clusters:
        if refit.varies == "documents":
            fitted, held = hold_out(corpus, 0.5, _seed(shared.seed, refit.number // 2, 0))
            corpus = held if held is not None and refit.number % 2 else fitted
    with kernels.use(shared.kernels), record_warnings(quietly=True):
        model = refit.method.build(refit.k, _seed(shared.seed, refit.number, 1), **refit.options)
        scores = _scores(model.fit(corpus, shared.device), shared.corpus, shared.rows)
    nearest, correlation, found = best_matches(shared.scores, scores, model.scores == "signed")
    words = {pole: model.top_words(_WORDS, pole) for pole in model.poles}
    return {
        "found": found.tolist(),
        "correlation": np.abs(correlation).tolist(),
        "words": [
            ", ".join(words[model.poles[-1 if value < 0 else 0]][topic])
            for topic, value in zip(nearest, correlation, strict=True)
        ],
        "divides_clusters": bool(of_divided_clusters),
    }


def _plan(model: TopicModel[Any], refits: int) -> list[Refit]:
    """The fits to all the documents come first, since they take longest. Keywords stay, and a start goes."""
    method, k, options = type(model), model.k, model.settled_options
    steps = [] if model.finds_own_k else [max(1, round(share * k)) for share in _NEAR]
    near = sorted({k + sign * step for step in steps for sign in (-1, 1)})
    other = method_named("lda" if model.name == "nmf" else "nmf")
    return [
        *(Refit("k", f"K = {n}", method, n, options) for n in near if n >= max(2, len(model.keyword_topics))),
        Refit("method", other.__name__, other, k, {}),
        *(Refit("documents", "half", method, k, options, number) for number in range(refits)),
    ]


def _fingerprint(model: TopicModel[Any], shared: Comparison, fits: Fits) -> str:
    """Of all that a fit and its matches depend on, but its name and number."""
    clusters = shared.corpus.clusters
    data = shared.corpus.fingerprint, shared.scores.ravel(), None if clusters is None else clusters.to_list()
    code = __version__, code_version(type(model)), source_digest("analysis", "selection/matching.py")
    return digest(*data, code, shared.seed, asdict(model.options), fits.engine.device_type, shared.kernels)


def _scores(model: TopicModel[Any], corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    return model.transform(corpus.row_counts[rows]).cpu().numpy()


def _seed(*parts: int) -> int:
    return int(np.random.default_rng(parts).integers(2**31))
