"""Reading, writing and ordering by position."""
