"""Importing this package registers `torch.ops.hans.*`."""
