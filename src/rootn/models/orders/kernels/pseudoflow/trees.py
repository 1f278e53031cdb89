"""The cuts of one block and its parts, on the trees that they inherit."""

from typing import Any, NamedTuple, Self

import numpy as np

from rootn.models.orders.kernels.machine import Ids, index, signed
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.jit import inline_kernel, kernel

_NONE = 2**32 - 1
# The columns of `Forest.links`. A vertex's edges within its block are those from _START to _STOP,
# of which those before _ARC lead to no lower label. _RISES says if its parent is its successor.
_PARENT, _CHILD, _SIBLING, _RISES, _START, _ARC, _STOP, _NEXT_ROOT = range(8)
# Steps for each vertex and edge of a block, past which push-relabel would have been quicker.
PATIENCE = 100
_LEAST_PATIENCE = 1_000_000
# At the first labels most trees still move, and a small block is searched within the cache.
_RESTING_LEVEL, _RESTING_SIZE = 3, 30_000


class Forest(NamedTuple):
    """By vertex. Blocks share no entry, so threads can work on them side by side."""

    links: Ids
    heads: Ids
    label: Ids
    """At most the number of edges to a deficit, and never less than the parent's."""
    flow: FloatArray
    """Along the edge to the parent; at a root, the excess."""
    members: Ids
    """The vertices, block after block."""

    @classmethod
    def empty(cls, vertices: int, edges: int) -> Self:
        links, heads = np.empty((vertices, 8), np.uint32), np.empty(edges, np.uint32)
        label, members = np.empty((2, vertices), np.uint32)
        return cls(links, heads, label, np.empty(vertices), members)


@kernel
def solve_block(
    y: FloatArray,
    w: FloatArray,
    out: FloatArray,
    starts: IntArray,
    heads: Ids,
    is_new: bool,
    whole: bool,
    forest: Forest,
    room: Ids,
    failed: BoolArray,
    stack: FloatArray,
    stop: BoolArray,
) -> None:
    """Solve the block in ``stack[0]``; or if not ``whole``, leave its two parts in ``stack``.

    A block is its begin and end among the members, and two bounds on its values.
    """
    links, kept_heads, label, flow, members = forest
    for problem in range(len(y)):
        values, weights = y[problem], w[0 if len(w) == 1 else problem]
        if is_new:
            stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, len(values), -np.inf, np.inf
            for v in range(len(values)):
                members[v], links[v, _PARENT], links[v, _CHILD] = v, _NONE, _NONE
                links[v, _START], links[v, _STOP] = starts[v], starts[v + 1]
            for e in range(len(heads)):
                kept_heads[e] = heads[e]
        top, gave_up = 0, failed[problem:]
        while top >= 0:
            block = members[int(stack[top, 0]) : int(stack[top, 1])]
            total, weight, weighted, least, most = 0.0, 0.0, 0, np.inf, -np.inf
            for v in block:
                if weights[v] > 0:
                    total, weight = total + weights[v] * values[v], weight + weights[v]
                    least, most = min(least, values[v]), max(most, values[v])
                    weighted += 1
            mean = total / weight if least < most else least
            mean = min(max(mean, stack[top, 2]), stack[top, 3])
            below = lower = 0
            if least < most:
                for v in block:
                    flow[v] = weights[v] * (values[v] - mean)
                patience = PATIENCE * _gather(links, label, flow, block, room) + _LEAST_PATIENCE
                gap = _route(links, kept_heads, label, flow, block, room, patience, gave_up, stop)
                if stop[0]:
                    return
                if gave_up[0]:
                    break
                for v in block:
                    below += (label[v] < gap) & (weights[v] > 0)
                if 0 < below < weighted:
                    lower = _part(links, kept_heads, label, block, room, gap)
            if not lower:
                for v in block:
                    out[problem, v] = mean
                top -= 1
                continue
            middle = stack[top, 0] + lower
            stack[top + 1, 0], stack[top + 1, 1], stack[top, 1] = middle, stack[top, 1], middle
            stack[top + 1, 2], stack[top + 1, 3], stack[top, 3] = mean, stack[top, 3], mean
            top = top + 1 if whole else -1


@kernel
def _gather(links: Ids, label: Ids, flow: FloatArray, block: Ids, room: Ids) -> int:
    """Move residuals to the roots, cutting each edge that cannot carry them, and label the trees.

    Returns the number of vertices and edges.
    """
    queue, size, length = room[0], len(block), 0
    for v in block:
        label[v], links[v, _ARC] = 0, links[v, _START]
        size += signed(links[v, _STOP] - links[v, _START])
    for v in block:  # For now a label counts the children that are still to come.
        queue[index(length)] = v
        length += links[v, _CHILD] == _NONE
        parent = links[v, _PARENT]
        label[v if parent == _NONE else parent] += parent != _NONE
    for place in range(len(block)):
        v = queue[place]
        parent = links[v, _PARENT]
        if parent != _NONE:
            label[parent] -= 1
            queue[index(length)] = parent
            length += label[parent] == 0
            carried = flow[v] * (2.0 * links[v, _RISES] - 1)
            if carried >= 0:
                flow[parent] += flow[v]
                flow[v] = carried
            else:
                _detach(links, v)
    for place in range(len(block) - 1, -1, -1):
        v = queue[index(place)]
        label[v] = flow[v] > 0
        parent = links[v, _PARENT]
        label[v] = label[v if parent == _NONE else parent]
    return size


@kernel
def _route(
    links: Ids,
    heads: Ids,
    label: Ids,
    flow: FloatArray,
    block: Ids,
    room: Ids,
    patience: int,
    gave_up: BoolArray,
    stop: BoolArray,
) -> int:
    """Join trees, the lowest label first. Returns the least label of the upper part."""
    roots, counts = room[1], room[2]
    roots[0], roots[1], counts[1] = _NONE, _NONE, 0
    level = highest = signed(1)  # A literal would compile the callees twice.
    for v in block:
        counts[1] += label[v]
        links[v, _NEXT_ROOT] = roots[1]
        roots[1] = v if (links[v, _PARENT] == _NONE) & (label[v] > 0) else roots[1]
    counts[0] = len(block) - counts[1]
    while not (stop[0] | gave_up[0]):
        if level and not counts[level - 1]:  # No excess can cross a label that no vertex has.
            break
        if patience < 0:
            gave_up[0] = True
        if level == highest:
            if level >= _RESTING_LEVEL and len(block) > _RESTING_SIZE:
                patience -= _rest_and_wake(links, heads, label, block, room, level)
            highest += 1
            roots[highest], counts[highest] = _NONE, 0
        root = roots[level]
        if root == _NONE:
            level += 1
            continue
        roots[level] = links[root, _NEXT_ROOT]
        v, steps = _search(links, heads, label, counts, root, level)
        if v == _NONE:
            links[root, _NEXT_ROOT], roots[level + 1] = roots[level + 1], root
        else:
            excess = flow[root]
            steps += _hang(links, flow, v, heads[links[v, _ARC]])
            level, pushes = _push(links, label, flow, roots, root, excess, level)
            steps += pushes
        patience -= steps
    return int(level)


@inline_kernel
def _search(
    links: Ids, heads: Ids, label: Ids, counts: Ids, root: Any, level: int
) -> tuple[Any, int]:
    """A vertex of this tree and label whose _ARC leads to the label below, and the steps taken.

    Those that have none, nor any descendant with one, get the next label.
    """
    v, steps = root, 0
    while True:
        arc, end = links[v, _ARC], links[v, _STOP]
        while arc < end and signed(label[heads[arc]]) != level - 1:
            arc += np.uint32(1)
        steps += 1 + signed(arc - links[v, _ARC])
        links[v, _ARC], child = arc, links[v, _CHILD]
        if arc < end:
            return v, steps
        while True:
            while child != _NONE and label[child] != level:
                child, steps = links[child, _SIBLING], steps + 1
            if child != _NONE:
                break
            label[v], links[v, _ARC] = level + 1, links[v, _START]
            counts[level] -= 1
            counts[level + 1] += 1
            if v == root:
                return np.uint32(_NONE), steps
            child, v = links[v, _SIBLING], links[v, _PARENT]
        v = child


@inline_kernel
def _hang(links: Ids, flow: FloatArray, v: Any, successor: Any) -> int:
    """Hang a tree from an edge out of ``v``, reversing the path to its root. Returns steps."""
    above, carried, rises, steps = successor, 0.0, np.uint32(1), 0
    while v != _NONE:
        parent = links[v, _PARENT]
        if parent != _NONE:
            steps += _detach(links, v)
        links[v, _PARENT], links[v, _SIBLING] = above, links[above, _CHILD]
        links[above, _CHILD] = v
        links[v, _RISES], rises = rises, links[v, _RISES] ^ np.uint32(1)
        flow[v], carried = carried, flow[v]
        above, v = v, parent
    return steps


@inline_kernel
def _push(
    links: Ids, label: Ids, flow: FloatArray, roots: Ids, v: Any, excess: float, level: int
) -> tuple[int, int]:
    """Send an excess from ``v`` to its root. Returns the lowest label with an excess, and steps.

    Any amount can go along an edge, but only what went along it can come back. The rest stays
    behind, at the root of a new tree.
    """
    steps = 0
    while excess > 0:
        parent, held, steps = links[v, _PARENT], flow[v], steps + 1
        if parent == _NONE:
            flow[v], excess = held + excess, 0.0
            has_new_excess = held <= 0 < flow[v]
        else:
            left = held + excess * (2.0 * links[v, _RISES] - 1)
            flow[v], has_new_excess = abs(left), left < 0
            if has_new_excess:
                excess, steps = held, steps + _detach(links, v)
        if has_new_excess:
            links[v, _NEXT_ROOT], roots[label[v]] = roots[label[v]], v
            level = min(level, signed(label[v]))
        v = parent
    return level, steps


@kernel
def _rest_and_wake(links: Ids, heads: Ids, label: Ids, block: Ids, room: Ids, level: int) -> int:
    """At a new highest label, only trees with an edge to the label below can move. Returns steps.

    The others rest, without a label. One pass in memory's order finds those to wake, at far less
    cost than searching every tree at every label.
    """
    queue, roots, counts, steps = room[0], room[1], room[2], len(block)
    root, roots[level] = roots[level], _NONE
    while root != _NONE:
        counts[level] -= _label_tree(links, label, root, _NONE, queue)
        root = links[root, _NEXT_ROOT]
    for v in block:
        if label[v] == _NONE:
            can_move = False
            for arc in range(links[v, _START], links[v, _STOP]):
                can_move |= label[heads[arc]] == level - 1
            steps += signed(links[v, _STOP] - links[v, _START])
            if can_move:
                root = v
                while links[root, _PARENT] != _NONE:
                    root = links[root, _PARENT]
                counts[level] += _label_tree(links, label, root, level, queue)
                links[root, _NEXT_ROOT], roots[level] = roots[level], root
    return steps


@inline_kernel
def _label_tree(links: Ids, label: Ids, root: Any, level: int, queue: Ids) -> int:
    """Returns the tree's size."""
    queue[0], done, size = root, 0, 1
    while done < size:
        v, done = queue[index(done)], done + 1
        label[v], child = level, links[v, _CHILD]
        while child != _NONE:
            queue[index(size)], child, size = child, links[child, _SIBLING], size + 1
    return size


@kernel
def _detach(links: Ids, v: Any) -> int:
    """Make ``v`` a root. Returns the steps taken."""
    owner, column, steps = links[v, _PARENT], _CHILD, 1
    while links[owner, column] != v:
        owner, column, steps = links[owner, column], _SIBLING, steps + 1
    links[owner, column], links[v, _PARENT] = links[v, _SIBLING], _NONE
    return steps


@kernel
def _part(links: Ids, heads: Ids, label: Ids, block: Ids, room: Ids, gap: int) -> int:
    """Put the lower part first, drop its edges to the upper part, and return its size."""
    aside, lower, upper = room[0], 0, 0
    for v in block:
        block[index(lower)] = aside[index(upper)] = v
        lower += label[v] < gap
        upper += label[v] >= gap
    for place in range(upper):
        block[index(lower + place)] = aside[place]
    for v in block[:lower]:
        kept = links[v, _START]
        for arc in range(kept, links[v, _STOP]):
            heads[kept] = heads[arc]
            kept += np.uint32(label[heads[arc]] < gap)
        links[v, _STOP] = kept
    return lower
