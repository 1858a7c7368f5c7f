"""`headroom plan`: files are loaded into a snapshot, decided on, and rendered. Nothing else is read."""
