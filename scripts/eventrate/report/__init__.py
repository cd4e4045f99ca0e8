"""Rendering of analysis results as sentences, figures and HTML. This package estimates nothing."""
