"""Queries from which the planner removes a cross product agree with SQLite, also over updates."""

import os
from random import Random

import pytest
from random_queries import JOINS, fill
from test_crossed_features import Case

SEEDS = int(os.environ.get("MILLRACE_SEEDS", 30))


def disjunction(generator):
    """Most of its branches have the same equality."""
    left, right = f"l.{generator.pick(*'abc')}", f"r.{generator.pick(*'abc')}"
    equalities = [f"{left} = {right}", f"{right} = {left}"] * 4 + ["l.a = r.b"]
    return " OR ".join(f"({generator.pick(*equalities)} AND ({generator.condition('l', 'r')}))" for _ in range(3))


def subquery(generator):
    """It reads one of the outer tables or both."""
    links = " AND ".join(f"({generator.link(outer, 's')})" for outer in generator.pick("l", "r", "lr"))
    return f"(SELECT COUNT(*) FROM {{2}} s WHERE {links})"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_query_without_its_cross_product_is_sqlites(seed, tmp_path):
    case = Case(f"cross product {seed}", tmp_path)
    generator, join = case.generator, Random(seed).choice(JOINS)
    template = generator.pick(
        f"SELECT l.a, r.b, r.c FROM {{0}} l {join} {{1}} r ON {disjunction(generator)}",
        f"SELECT l.a, r.b, r.c FROM {{0}} l, {{1}} r WHERE l.a = r.a AND {subquery(generator)} < 2",
        f"SELECT l.a, r.b, r.c FROM {{0}} l JOIN {{1}} r ON l.b = r.b AND {subquery(generator)} < 2",
        f"SELECT l.a, r.b, {subquery(generator)} AS c FROM {{0}} l {join} {{1}} r ON l.b < r.c",
    )
    query = fill(template, *(generator.table(0) for _ in range(3)))
    case.check(query, query.millrace)


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_joins_in_another_order_are_sqlites(seed, tmp_path):
    case = Case(f"join order {seed}", tmp_path)
    generator = case.generator
    links = " AND ".join(f"{table}.{generator.pick(*'abc')} = s.{generator.pick(*'abc')}" for table in "lr")
    template = (
        f"SELECT l.a, r.b, s.c FROM {{0}} l, {{1}} r, {{2}} s WHERE {links} AND ({generator.condition('l', 'r')})"
    )
    query = fill(template, *(generator.table(0) for _ in range(3)))
    case.check(query, query.millrace)
