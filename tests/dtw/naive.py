"""Naive reference implementations, which share no logic with the kernels."""

import numpy as np

NORMS = {
    "l1": lambda a, b: np.abs(a - b).sum(),
    "l2": lambda a, b: np.sqrt(((a - b) ** 2).sum()),
    "sqeuclidean": lambda a, b: ((a - b) ** 2).sum(),
    "linf": lambda a, b: np.abs(a - b).max(),
    "cosine": lambda a, b: 1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b),
}


def is_in_window(window, radius, i, j, n, m):
    """Indices start at 1, as in the paper."""
    if window == "band":
        return -radius - max(0, n - m) <= j - i <= radius + max(0, m - n)
    if window == "sakoe-chiba":
        return abs(i - j) <= radius
    if window == "parallelogram":
        return i <= 2 * j and j <= 2 * i and n - i <= 2 * (m - j) + 1 and m - j <= 2 * (n - i) + 1
    if window == "itakura":
        return i <= 2 * j and j <= 2 * i - 1 and n - i <= 2 * (m - j) + 1 and m - j <= 2 * (n - i)
    return True


def compute_local_distances(query, template, norm="l1", window="none", radius=None):
    n, m = len(query), len(template)
    local = np.full((n, m), np.inf)
    for i, j in np.ndindex(n, m):
        if is_in_window(window, radius, i + 1, j + 1, n, m):
            local[i, j] = NORMS[norm](np.atleast_1d(query[i]), np.atleast_1d(template[j]))
    return local


def enumerate_paths(local, rule):
    """Yield the cells and the cost of each admissible path."""
    n, m = local.shape

    def is_admissible(i, j):
        return i < n and j < m and local[i, j] < np.inf and (rule.may_open_vertically or i > 0 or j == 0)

    def extend_path(hops, state, cells, cost):
        for hop in hops:
            i, j = cells[-1][0] + hop.query, cells[-1][1] + hop.template
            if not is_admissible(i, j):
                return
            cells, cost = [*cells, (i, j)], cost + hop.weight * local[i, j]
        if cells[-1] == (n - 1, m - 1):
            yield cells, cost
        for move in rule.blocks:
            if not move.after or state in move.after:
                yield from extend_path(move.hops, move.into, cells, cost)

    if is_admissible(0, 0):
        tails = [move.hops[1:] for move in rule.blocks if rule.virtual_origin and move.hops[0][:2] == (1, 1)]
        for hops in {(), *tails}:
            yield from extend_path(hops, "A", [(0, 0)], rule.start_weight * local[0, 0])


def compute_indicator_cost(local, rule):
    """Itakura's heuristic as published: one flag for each cell, set where the horizontal hop is strictly best."""
    table, blocked = {(0, 0): local[0, 0]}, set()
    for i, j in list(np.ndindex(local.shape))[1:]:
        if i == 0 and not rule.may_open_vertically:
            continue
        other = (i - 1, j - 2) if rule.name == "itakura" else (i, j - 1)
        horizontal = np.inf if (i - 1, j) in blocked else table.get((i - 1, j), np.inf)
        rest = min(table.get((i - 1, j - 1), np.inf), table.get(other, np.inf))
        table[i, j] = local[i, j] + min(horizontal, rest)
        if horizontal < rest:
            blocked.add((i, j))
    return table.get((local.shape[0] - 1, local.shape[1] - 1), np.inf)
