"""The kinds of thing to predict, one file for each. target.py says what one must do."""
