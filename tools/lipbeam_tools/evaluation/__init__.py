"""Scenes from real clips, and how well each method does on them."""
