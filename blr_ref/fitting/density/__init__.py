"""A Gaussian posterior for any log density."""
