"""Reads the history that kube-state-metrics has left in Prometheus."""
