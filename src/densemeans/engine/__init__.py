"""Compiling kernels, cutting rows into blocks, and running a step over the blocks."""
