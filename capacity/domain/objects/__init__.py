"""Kubernetes objects, cut down to the fields that decisions read.

A field that is not declared here is never decoded, so it never reaches the database.
Treat instances as immutable, since a snapshot shares them: derive new ones with `replace`.
"""
