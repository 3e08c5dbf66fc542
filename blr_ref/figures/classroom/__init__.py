"""Figures for teaching that belong to no one paper."""
