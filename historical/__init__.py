"""The methods as first published: re-creations, not the authors' files. See README.md."""
