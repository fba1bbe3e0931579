"""Mates' names."""

import re

ENDINGS = "1,2 1,3 r1,r2 r1,r3 f,r fwd,rev forward,reverse left,right"
SPLIT = re.compile(r"(.+[/._:|#-])([^/._:|#-]*)")


def are_mates(one, two):
    a, b = SPLIT.fullmatch(one), SPLIT.fullmatch(two)
    if not (a and b and a[1] == b[1]) or one == two:
        return one == two
    marks = a[2].lower(), b[2].lower()
    return not {",".join(marks), ",".join(marks[::-1])}.isdisjoint(ENDINGS.split())


def template_name(names):
    if len(names) == 2 and (re.search(r"./\d$", names[0]) or names[0] != names[1]):
        return SPLIT.fullmatch(names[0])[1][:-1]
    return names[0] or "*"
