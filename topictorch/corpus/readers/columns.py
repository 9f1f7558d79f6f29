# MOVED: use topictorch.corpus.columns
from topictorch.corpus.columns import require_column  # noqa: F401
