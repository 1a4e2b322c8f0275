"""The steps of kernels that depend on the current point, and of updates by blocks or entries."""
