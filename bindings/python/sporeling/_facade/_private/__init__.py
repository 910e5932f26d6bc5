"""Private names of MindSpore that libraries use, as thin forms over our public ones."""
