"""Fit a topic model: `python train.py method=lda k=50`. See `python train.py --help`."""

import sys

from topictorch.cli.app import main

if __name__ == "__main__":
    sys.exit(main())
