# MOVED: use topictorch.corpus.inspection
from topictorch.corpus.inspection import Suggestions, suggest  # noqa: F401
