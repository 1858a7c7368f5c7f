"""How long pods wait for a node, why, and whose room they get."""
