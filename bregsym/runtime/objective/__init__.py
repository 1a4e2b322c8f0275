"""Loops and operands for the smooth part and its gradient."""
