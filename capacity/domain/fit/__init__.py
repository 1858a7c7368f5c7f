"""Where pods fit, by kube-scheduler's required rules.

`Demand` is what a pod asks, `NodeTable` what the nodes offer and `Occupancy` what is on them.
`Storage` follows claims to their volumes. `Room` joins the four, and places pods.
"""
