"""A tree read as a weighted sum of entrywise losses of products, with its signs and convexity."""
