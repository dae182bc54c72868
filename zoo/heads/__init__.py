"""What follows a network: loss, metrics, predictions and serving outputs."""
