"""Reasons to distrust a fit."""
