"""Leaf loops for Numba (arrays in, arrays out), and the cache of compiled kernels."""
