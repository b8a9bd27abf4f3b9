"""Infer what each column is, once; then parse any partition."""
