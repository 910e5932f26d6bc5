"""Sums, extrema, scans, statistics and norms over axes."""
