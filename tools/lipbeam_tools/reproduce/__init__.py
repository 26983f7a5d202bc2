"""The two papers' experiments, on a corpus of our own."""
