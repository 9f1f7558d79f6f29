# MOVED: use topictorch.corpus.readers.files
from topictorch.corpus.readers.files import word_list  # noqa: F401
