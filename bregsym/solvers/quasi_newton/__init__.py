"""The parts of L-BFGS."""
