"""SessionRunHooks for any Estimator."""
