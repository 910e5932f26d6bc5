"""What steers a program, rather than computing on its tensors."""
