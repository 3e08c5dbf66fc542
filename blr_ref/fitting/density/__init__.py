"""The posterior of any log density: the best Gaussian, corrected by a mixture and by weights."""
