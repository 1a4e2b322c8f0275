"""What the derived updates of single blocks and entries are made of."""
