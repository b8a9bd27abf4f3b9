"""The detector as a check, and the words for what it finds."""
