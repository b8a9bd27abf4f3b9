"""The one network and the one training loop behind all four detectors.

A step is a fixed list of torch operations on buffers that are allocated once, with no autograd
and no branch on a value. That keeps the overhead low on a CPU, and it is what a CUDA graph needs,
so both devices run the same code.
"""
