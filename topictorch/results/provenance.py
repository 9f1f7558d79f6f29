# MOVED: use results.saved_config, and results.sources for inputs_digest
from topictorch.results.saved_config import config_of, make_config_private, write_config  # noqa: F401
from topictorch.results.sources import inputs_digest  # noqa: F401
