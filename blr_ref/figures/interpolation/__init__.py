"""Park, Pelakh & Wojtowytsch 2023: minimum-norm interpolation by shallow ReLU networks."""
