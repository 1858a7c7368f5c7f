"""The job that listens to the node autoscaler, and checks the pools against the HPAs."""
