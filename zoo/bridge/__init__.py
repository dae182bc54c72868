"""Runs the real `tensorflow-estimator` on a TensorFlow that has dropped it.

This package alone touches TensorFlow's private modules. The rest of the project takes Estimator's
classes from `zoo.bridge.estimator`.
"""
