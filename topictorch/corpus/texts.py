# MOVED: use topictorch.corpus.text.storage
from topictorch.corpus.text.storage import StoredTexts  # noqa: F401
