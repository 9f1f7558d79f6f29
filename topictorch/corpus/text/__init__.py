"""From raw text to the terms of a vocabulary.

`tokenizer` cuts text into words, `rules` filter them, `vocabulary` learns the terms, `encoder` reuses them.
"""
