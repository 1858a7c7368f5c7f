"""What the node autoscaler can add: Karpenter's NodePools and Cluster Autoscaler's groups, as one model."""
