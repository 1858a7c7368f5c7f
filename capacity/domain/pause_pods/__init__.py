"""Hand-made overprovisioning: pause pods at a negative priority, which hold room as a buffer does."""
