"""Steps under another geometry, where q is no minimal exponential family."""
