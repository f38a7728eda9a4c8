"""Backend choice, devices, status, and the one gate where a tensor becomes a pointer."""
