"""Tell whether a later file, taken as a whole, still looks like the training rows."""
