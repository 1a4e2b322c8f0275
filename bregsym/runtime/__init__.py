"""What generated modules import. Its routines need NumPy, SciPy and Numba only."""
