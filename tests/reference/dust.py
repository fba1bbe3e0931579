from collections import Counter

from genstore.testing.reference import normalise

WINDOW = 32


def score(window):
    triplets = [window[i : i + 3] for i in range(len(window) - 2)]
    return 10 * sum(n * (n - 1) // 2 for n in Counter(triplets).values()) / (len(triplets) - 1)


def mask(text, level):
    masked, plain = list(text), normalise(text)
    for start in range(len(text) - WINDOW + 1):
        window = plain[start : start + WINDOW]
        if "N" not in window and score(window) > level:
            masked[start : start + WINDOW] = "N" * WINDOW
    return "".join(masked)
