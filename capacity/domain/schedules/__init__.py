"""Other sizes for a buffer in cron windows."""
