"""Adapters to other projects. Each needs that project installed, and is imported on its own."""
