"""Published runs: their manifests, comparison, reproduction and alerts."""
