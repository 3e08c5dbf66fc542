"""Optimisers: the rule for a Gaussian in its mean and precision, one file an algorithm."""
