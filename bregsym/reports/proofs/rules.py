"""Finds the text of a proof by its rule."""

from importlib import import_module

from bregsym.checker.claim import Claim, Proof


def explain(claim: Claim, proof: Proof) -> str:
    return import_module(f"bregsym.reports.proofs.{proof['rule']}").explain(claim, proof)
