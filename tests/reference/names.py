"""Mates' names."""

import re

MARKS = (
    "1,2 1,3 0,1 read1,read2 mate1,mate2 f3,r3 r1,r2 r1,r3 f,r fwd,rev forward,reverse left,right"
)


def fields(name):
    """With the separators between them."""
    return re.split(r"([/._:|#-])", name)


def are_mates(one, two):
    a, b = fields(one), fields(two)
    differing = [i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y]
    if len(a) != len(b) or len(differing) != 1 or len("".join(a[: differing[0]])) < 2:
        return one == two
    marks = a[differing[0]].lower(), b[differing[0]].lower()
    return not {",".join(marks), ",".join(marks[::-1])}.isdisjoint(MARKS.split())


def template_name(names):
    a, b = fields(names[0]), fields(names[-1])
    if len(names) == 2 and (a[-1] != b[-1] or (a == b and re.search(r"./\d$", names[0]))):
        return "".join(a[:-2])
    return names[0] or "*"
