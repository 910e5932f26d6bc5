"""The rules of optimizers."""
