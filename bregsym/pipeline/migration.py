"""Brings stored certificates up to date. The checker then judges the result as it does any."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from bregsym.checker.certificate import establish, read_certificate
from bregsym.language.tree import Node


def with_current_conditions(record: Any) -> dict[str, Any] | None:
    """The record with today's conditions, if its own are those of version 0.1.

    That wrote `b > 0` where the rules now give `where(a > 0, b, 1) > 0`, and its rule for sums
    gave no conditions for the terms that do not vary.
    """
    from bregsym.checker.sums.structure import constant_conditions

    with suppress(Exception):  # The checker has already said what is wrong with a mangled record.
        given = read_certificate(record)
        if set(given.conditions) != set(record["conditions"]):
            return None
        derived = replace(given, facts=tuple(establish(f.claim, f.proof) for f in given.facts))
        if derived.conditions == given.conditions:
            return None
        parse = given.statement.parse_conditions
        for old, new in zip(given.facts, derived.facts, strict=True):
            omitted = constant_conditions(given.statement) if old.proof["rule"] == "sums" else ()
            stated = {tree for text in (*old.conditions, *omitted) for tree in parse(text)}
            if stated != {_for_all_data(tree) for text in new.conditions for tree in parse(text)}:
                return None
        pairs = zip(record["claims"], derived.facts, strict=True)
        claims = [{**entry, "conditions": list(fact.conditions)} for entry, fact in pairs]
        return {**record, "claims": claims, "conditions": list(derived.conditions)}
    return None


def _for_all_data(condition: Node) -> Node:
    left, right = condition.args
    while left.op == "where":
        left = left.args[1 if left.args[1].names else 2]
    return replace(condition, args=(left, right), shape=left.shape, mask=left.mask)
