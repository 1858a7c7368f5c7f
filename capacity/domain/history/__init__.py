"""What recorded history says about buffers. Moments are seconds since the epoch."""
