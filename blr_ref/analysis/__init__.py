"""Evidence, the noise of SGD, the Barron norm, and checks of your own mathematics."""
