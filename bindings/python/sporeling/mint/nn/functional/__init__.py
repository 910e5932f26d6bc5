"""The functions behind `mint.nn`."""
