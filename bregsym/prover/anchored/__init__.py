"""Searches for majorants, anchored kernels, their proofs and their witnesses."""
