"""Sketches at several k as a plain prefix tree, which KSS must equal."""

import math
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Node:
    children: dict = field(default_factory=dict)
    genomes: set = field(default_factory=set)

    def path(self, kmer):
        """The node of each prefix, as far as the tree has them."""
        node = self
        for base in kmer:
            if (node := node.children.get(base)) is None:
                return
            yield node


def prefix_tree(genomes, hashes, limits, levels):
    """A genome is listed at a prefix that it holds, if a row under its limit starts with it."""
    rows = {
        x for held, limit in zip(genomes, limits, strict=True) for x in held if hashes[x] < limit
    }
    root = Node()
    for row in rows:
        node = root
        for k, base in enumerate(row, start=1):
            node = node.children.setdefault(base, Node())
            if k in levels:
                node.genomes |= {
                    genome
                    for genome, held in enumerate(genomes)
                    if hashes[row] < limits[genome] and any(x[:k] == row[:k] for x in held)
                }
    return root, sorted(rows)


def look_up(root, queries, levels, genomes):
    """By level and genome, how many of its nodes the queries pass through."""
    visited = {id(node): (k, node) for x in queries for k, node in enumerate(root.path(x), start=1)}
    hits = Counter((k, genome) for k, node in visited.values() for genome in node.genomes)
    return [[hits[k, genome] for genome in range(genomes)] for k in levels]


def low_complexity(kmer):
    triplets = Counter(kmer[i : i + 3] for i in range(len(kmer) - 2))
    return sum(math.comb(n, 2) for n in triplets.values()) / (len(kmer) - 3) > 2
