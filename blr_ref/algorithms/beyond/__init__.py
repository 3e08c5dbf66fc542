"""Dropout, binary weights, search, and distributions that are no exponential family."""
