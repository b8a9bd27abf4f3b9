"""AutoCEGAR's gates, its two controllers, and how a gate scales the gradient."""
