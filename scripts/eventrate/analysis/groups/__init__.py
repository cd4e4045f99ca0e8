"""The stage that compares groups. rates.py is its entry point."""
