# MOVED: use topictorch.corpus.text.cleaning
from topictorch.corpus.text.cleaning import LIKELY_SPLIT, POSSIBLE_SPLIT, as_it_reads, with_splits_marked  # noqa: F401
