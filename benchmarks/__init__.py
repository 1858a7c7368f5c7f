"""Headroom beside the real programs. docs/performance.md has the method and the figures."""
