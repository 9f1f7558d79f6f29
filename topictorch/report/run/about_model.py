"""What a reviewer asks of a run's model: the method, the number of topics, and what was done to them."""

import re

from topictorch.citations import listed
from topictorch.corpus.notes import counted
from topictorch.results.run import RunData

PROMPT = re.compile(r" \[Say [^]]*\]")  # for what only the author can say

# Each method in a phrase. methods/core/descriptions.py has its algorithm.
_METHODS = {
    "lda": "latent Dirichlet allocation (Blei et al., 2003) with {k} topics",
    "hdp": "a hierarchical Dirichlet process (Teh et al., 2006)",
    "nmf": "a non-negative matrix factorisation (Lee & Seung, 2001) with {k} topics",
    "plsa": "probabilistic latent semantic analysis (Hofmann, 1999) with {k} topics",
    "lsa": "latent semantic analysis (Deerwester et al., 1990) with {k} components",
    "pca": "principal component analysis (Hotelling, 1933) with {k} components",
    "fa": "a factor analysis with {k} varimax-rotated factors (Kaiser, 1958)",
    "docnade": "a variant of DocNADE (Larochelle & Lauly, 2012) with {k} hidden units",
    "nvdm": "a variant of the neural variational document model (Miao et al., 2016) with {k} dimensions",
}
_MOST_NAMED, _MOST_KEYWORDS = 12, 50  # merged topics; keywords, beyond which they belong in an appendix


def about_model(run: RunData) -> list[str]:
    return [*_method(run), *_number_of_topics(run), *_steering(run), *_merging(run)]


def is_described_in_full(run: RunData) -> bool:
    """Of a user's own method nothing is known but its own description."""
    return run.measurements.method not in _METHODS


def _method(run: RunData) -> list[str]:
    info, options, method = run.info, run.info.options, run.measurements.method
    where = f"in topictorch {info.versions['topictorch']}, with seed {info.seed}"
    if is_described_in_full(run):
        return [info.description, f"The fit ran {where}."]
    weighted = " to tf-idf weights" * (options.get("weighting") == "tfidf")
    sentences = [f"We fitted {_METHODS[method].format(k=run.k)}{weighted} {where}."]
    if method == "lda":
        alpha = options["alpha"]
        prior = "was asymmetric and learned from the data" if isinstance(alpha, str) else f"was {alpha:g}"
        sentences.append(
            f"The document-topic prior {prior}, and the topic-word prior was {options['eta']:g}."
        )
    if not run.measurements.fit["converged"]:
        sentences.append("The fit was stopped before it had converged.")
    return sentences


def _number_of_topics(run: RunData) -> list[str]:
    if run.measurements.method == "hdp":
        return [f"The model itself set the number of topics, at {run.k}."]
    return [run.info.k_reason or f"[Say why you chose K = {run.k}; task=study compares several numbers.]"]


def _steering(run: RunData) -> list[str]:
    fit, sentences = run.measurements.fit, []
    if earlier := fit.get("earlier_topics"):
        sentences.append(f"The fit started from the {counted(earlier, 'topic')} of an earlier model.")
    if not (keywords := run.info.options.get("keywords")):
        return sentences
    total, absent = (
        sum(map(len, keywords.values())),
        sum(len(each["absent"]) for each in fit["keyword_topics"]),
    )
    named = [f"{name}: {', '.join(words)}" for name, words in keywords.items()]
    which = "; ".join(named) if total <= _MOST_KEYWORDS else listed(keywords)
    free = f", and left {run.k - len(keywords)} free" * (run.k > len(keywords))
    sentences.append(f"We guided {counted(len(keywords), 'topic')} with keywords ({which}){free}.")
    sentences += [f"Of the {total:,} keywords, {absent:,} did not occur in the corpus."] * bool(absent)
    if weak := [each["name"] for each in fit["keyword_topics"] if each["is_supported"] is False]:
        sentences.append(f"The corpus did not support the keywords of {listed(weak)}.")
    return [*sentences, "Keywords were exempt from pruning, and left out of their own topic's coherence."]


def _merging(run: RunData) -> list[str]:
    merging, sentences = run.merging, []
    if sums := merging.sums:
        named = [f"{listed(map(str, topics))} as “{merging.merge[topics[0]]}”" for topics in sums]
        which = f"topics {'; '.join(named)}"
        if len(sums) > _MOST_NAMED:
            which = f"{sum(map(len, sums))} topics into {len(sums)}"
        sentences.append(f"After the fit we merged {which}, by adding up their {run.score_name}s.")
    if hidden := sorted(merging.hide):
        size = sum(run.measurements.sizes[topic] for topic in hidden)
        sentences.append(
            f"We left {counted(len(hidden), 'topic')} ({listed(map(str, hidden))}), with {size:.1%} of "
            f"{run.size_name}, out of the results, and did not rescale the others."
        )
    if sentences:
        sentences.append(f"That leaves {counted(len(merging.members), 'topic')}. [Say why.]")
    return sentences
