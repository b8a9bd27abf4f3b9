"""Model files. ``model_file`` is the archive, and ``packing`` turns values into its members."""
