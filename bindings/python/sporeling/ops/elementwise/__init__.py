"""Functions of each element: arithmetic, comparisons, activations and casts."""
