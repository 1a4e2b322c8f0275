"""The rules for anchored claims. See docs/proofs/anchored.md."""
