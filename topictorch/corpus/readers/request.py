# MOVED: use topictorch.corpus.readers.files
from topictorch.corpus.readers.files import Request  # noqa: F401
