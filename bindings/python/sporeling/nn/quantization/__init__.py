"""The layers of MindSpore 1.x that simulate quantisation while they train."""
