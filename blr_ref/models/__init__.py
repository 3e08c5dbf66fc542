"""Models f_θ(x) with hand-written derivatives. They know no family."""
