"""Products of matrices, and their factors."""
