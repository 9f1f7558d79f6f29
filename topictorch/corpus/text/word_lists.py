# MOVED: use topictorch.corpus.text.rules
from topictorch.corpus.text.rules import ALONE  # noqa: F401
