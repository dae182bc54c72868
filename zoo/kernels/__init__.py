"""Fused CPU kernels for training: C++ ops, compiled at their first use. docs/kernels.md has more.

Each has a twin of stock ops where it is called, which every other graph uses.
"""
