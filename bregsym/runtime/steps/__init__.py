"""Proximal maps, root finders and branching for the Bregman step."""
