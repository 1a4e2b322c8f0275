"""From the majorants of the losses to the update of each block or entry."""
