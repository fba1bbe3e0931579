"""Bases: their encoding, packing, masking and sampling."""
