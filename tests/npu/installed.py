"""The main job, as a user would do it.

scripts/check-install and cibuildwheel run this outside the checkout.
"""

import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path

import safetensors.torch
import torch

import hans_npu

package = Path(hans_npu.__file__).parent
assert package.is_relative_to(sys.prefix), f"imported {package}, not the installed copy"
assert (package / "py.typed").exists()
# The CPU path borrows torch's OpenMP threads. A runtime of our own would start a second team.
files = importlib.metadata.files("hans_npu")
assert not [file for file in files if file.name.startswith(("libgomp", "libomp", "libiomp"))]

torch.manual_seed(0)
weights = (torch.randn(512, 512) * 0.02).bfloat16()
for codec in ("dense", "flat", "hans"):
    compressed = hans_npu.compress(weights, codec=codec)
    assert compressed.nbytes < 0.9 * weights.nbytes
    assert torch.equal(hans_npu.decompress(compressed), weights)

x = torch.randn(1, 512).bfloat16()
product = hans_npu.linear(x, hans_npu.compress(weights, codec="flat"))
torch.testing.assert_close(product, (x.float() @ weights.float().T).bfloat16())

updated, served = weights.clone(), weights.clone()
updated[7] *= 2
delta = hans_npu.compress(updated, base=weights)
assert delta.nbytes < 0.01 * weights.nbytes
hans_npu.decompress(delta, base=served, out=served)
assert torch.equal(served, updated)

command = Path(sys.prefix, "bin", "hans-npu")
with tempfile.TemporaryDirectory() as folder:
    original, small, restored = (Path(folder, f"{name}.safetensors") for name in "abc")
    safetensors.torch.save_file({"weights": weights}, original)
    subprocess.run([command, "compress", original, small], check=True)
    subprocess.run([command, "decompress", small, restored], check=True)
    assert small.stat().st_size < 0.8 * original.stat().st_size
    assert torch.equal(safetensors.torch.load_file(restored)["weights"], weights)
subprocess.run([command, "doctor"], check=True)
