"""The point from which a run starts."""
