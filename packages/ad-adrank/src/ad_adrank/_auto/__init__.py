"""The `auto` detector."""
