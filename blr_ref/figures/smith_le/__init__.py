"""Smith & Le 2018: evidence, and the noise of SGD."""
