"""One file per model: its hparams, their named sets and its model_fn."""
