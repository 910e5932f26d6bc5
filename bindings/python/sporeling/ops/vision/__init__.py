"""Resizing, sampling and boxes in images."""
