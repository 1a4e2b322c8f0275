"""Named kernels and regularizers, as formulas."""
