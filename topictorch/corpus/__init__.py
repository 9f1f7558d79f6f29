"""From files to a Corpus. Nothing here imports torch.

`corpus.read` is the way in: `source` gets rows from `readers/`, and `prepare` encodes them with `text/`.
"""

from topictorch.corpus.corpus import DEMO, Corpus, read
from topictorch.corpus.options import DataOptions
from topictorch.corpus.text.encoder import Encoder

__all__ = ["DEMO", "Corpus", "DataOptions", "Encoder", "read"]
