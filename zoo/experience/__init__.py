"""What an agent gathers in its environment, and how that becomes batches. It is all NumPy."""
