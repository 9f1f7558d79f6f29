"""A study as a page, as figures and in words."""
