"""Many runs at once: the search for the best hparams, and the comparison of runs."""
