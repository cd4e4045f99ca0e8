"""Infer a draft config from a sample of a file. Only `init` does so, and it shows the result."""
