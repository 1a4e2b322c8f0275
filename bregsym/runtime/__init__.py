"""What generated modules import. It needs NumPy, SciPy and Numba, and nothing else of bregsym."""
