"""Files to documents to tokens to a Corpus. Nothing here imports torch."""

from topictorch.corpus.corpus import Corpus
from topictorch.corpus.options import DataOptions
from topictorch.corpus.reading import DEMO, read
from topictorch.corpus.text.encoder import Encoder

__all__ = ["DEMO", "Corpus", "DataOptions", "Encoder", "read"]
