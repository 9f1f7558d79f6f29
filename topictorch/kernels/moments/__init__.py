"""Each column's sum and sum of squares, for `Transpose` on CPU."""
