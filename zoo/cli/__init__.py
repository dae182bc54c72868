"""What the entry points share: flags, and how a command starts and fails."""
