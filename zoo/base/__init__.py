"""What every layer may use. It imports even when a user's module hides `input_fns` or `hooks`."""
