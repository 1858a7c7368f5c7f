"""A real control plane on loopback, with stand-ins for what cannot run there."""
