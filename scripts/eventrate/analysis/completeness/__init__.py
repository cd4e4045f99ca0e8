"""Decide which of the latest periods are provisional, because late reports may change them."""
