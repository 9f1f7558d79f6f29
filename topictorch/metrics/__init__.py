"""Measures of topics: torchmetrics classes over pure functions."""

from topictorch.measures import COHERENCE_WORDS, DIVERSITY_WORDS
from topictorch.metrics.coherence import MEASURES, Coherence, coherence, coherences
from topictorch.metrics.diversity import Diversity, diversity
from topictorch.metrics.matching import Matching, Stability, match_topics, stability
from topictorch.metrics.perplexity import (
    UNIFORM_SHARE,
    CompletionPerplexity,
    mixture_log_likelihood,
    perplexity,
    split_blocks,
    split_tokens,
)
from topictorch.metrics.topics import top_word_ids

__all__ = [
    "COHERENCE_WORDS",
    "DIVERSITY_WORDS",
    "MEASURES",
    "UNIFORM_SHARE",
    "Coherence",
    "CompletionPerplexity",
    "Diversity",
    "Matching",
    "Stability",
    "coherence",
    "coherences",
    "diversity",
    "match_topics",
    "mixture_log_likelihood",
    "perplexity",
    "split_blocks",
    "split_tokens",
    "stability",
    "top_word_ids",
]
