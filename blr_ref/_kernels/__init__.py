"""Leaf loops, which write into the arrays that they are given, and what compiles them."""
