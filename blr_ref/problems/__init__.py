"""ℓ(θ) and its derivatives, by hand: likelihoods, models, priors and risks. Knows no family."""
