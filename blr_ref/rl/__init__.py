"""NoisyNet on CartPole."""
