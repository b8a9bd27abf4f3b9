"""Re-creations of the experiments in Ma Xiao's 2018 study. ../experiments.md has the results."""
