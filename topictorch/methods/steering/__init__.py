"""Keyword topics, and going on from an earlier fit, for LDA and the non-negative factorisations."""
