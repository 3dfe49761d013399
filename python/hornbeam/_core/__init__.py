"""Helpers that know nothing of tables or trees: checks, messages, files and progress bars."""
