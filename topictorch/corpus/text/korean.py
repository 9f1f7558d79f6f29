# MOVED: use topictorch.corpus.text.segmenting
from topictorch.corpus.text.segmenting import KIWI  # noqa: F401
