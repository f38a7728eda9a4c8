"""What computes from compressed tensors: weights, products, KV pages and whole models."""
