"""Attention and recurrence."""
