"""Source for the updates of single blocks and entries."""
