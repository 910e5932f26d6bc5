"""What the files of datasets hold, apart from any pipeline."""
