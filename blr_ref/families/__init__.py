"""Exponential families: λ, μ, A, entropy, Fisher matrix, KL and sampling. They know no loss."""
