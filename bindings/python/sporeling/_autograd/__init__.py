"""Differentiation in Python: gradient queries, hooks and custom gradients."""
