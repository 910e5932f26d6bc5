"""MindSpore's deeper paths, inner names and refusals. Nothing below it imports it."""
