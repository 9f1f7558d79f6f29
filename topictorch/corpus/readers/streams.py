# MOVED: use topictorch.corpus.readers.files
from topictorch.corpus.readers.files import File, Scratch, word_list  # noqa: F401
