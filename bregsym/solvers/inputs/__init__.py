"""Checks data and blocks, and finds their sizes."""
