"""Kernels that cut, rank and hash many lines at once.

They need pyarrow and numpy, which the command never loads, so phases import them inside a task.
"""
