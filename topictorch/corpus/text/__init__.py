"""From raw text to the terms of a vocabulary."""
