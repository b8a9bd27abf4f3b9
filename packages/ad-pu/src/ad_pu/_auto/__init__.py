"""The `auto-labelled` detector: features, the forest over them, and the guard for new kinds."""
