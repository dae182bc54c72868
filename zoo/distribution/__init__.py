"""Training on several devices or machines. docs/distribution.md is the manual."""
