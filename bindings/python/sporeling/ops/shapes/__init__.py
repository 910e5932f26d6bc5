"""Making, viewing, joining and padding tensors."""
