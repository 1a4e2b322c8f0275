"""Log-determinants, logarithms and inverses of positive maps. See docs/proofs/logdet.md."""
