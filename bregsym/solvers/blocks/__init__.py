"""Moves of single blocks and of pairs of factors."""
