"""Choosing a method and a number of topics.

`options` and `folds` make a `plan` of `trials`, and the `search` runs them into a table of `scores`.
`findings` reads that table alone, without torch, and `recommend` is the rule that gives the answer.
"""
