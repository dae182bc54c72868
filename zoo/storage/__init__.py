"""What is kept on disk: a run folder, its checkpoints and its exports."""
