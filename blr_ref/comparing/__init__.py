"""Scores of predictions, and a fair comparison of optimisers by them."""
