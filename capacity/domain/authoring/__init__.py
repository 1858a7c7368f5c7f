"""What a person asks a buffer to be: its rules, its manifests, and what it would do."""
