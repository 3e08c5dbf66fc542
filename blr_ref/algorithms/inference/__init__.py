"""Exact and approximate inference as the rule."""
