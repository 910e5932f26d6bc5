"""One file per family of ops, each with a list called ROWS."""
