"""Train the post-filter. Only `network` and `fit` need PyTorch."""
