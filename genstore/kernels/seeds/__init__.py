"""Minimizers, their indexes, and the chains that they form."""
