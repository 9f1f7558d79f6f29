"""Runs and studies as pages, figures and words. Nothing here needs torch."""
