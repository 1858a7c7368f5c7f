"""Buffers that size themselves: the least room with which a share of new pods finds a node at once."""
