"""Statistical models, as functions from arrays to frozen dataclasses, without I/O or settings."""
