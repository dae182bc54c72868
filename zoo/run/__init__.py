"""A run: its folder, its loop, and what is done with its checkpoints."""
