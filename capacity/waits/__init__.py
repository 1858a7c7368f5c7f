"""Records how long pods wait, and answers what that came to."""
