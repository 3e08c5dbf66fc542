"""Optimisers that treat each layer's weights as a matrix."""
