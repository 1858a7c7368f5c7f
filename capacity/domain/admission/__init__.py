"""The pod that the cluster would really make of a template. `admitted.admit` is the way in.

It is worked out from the mirror, so that it needs no right to create pods, and works from files.
"""
