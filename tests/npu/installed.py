"""The main job, as a user would do it. scripts/check-install runs this outside the checkout."""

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

torch.manual_seed(0)
weights = (torch.randn(512, 512) * 0.02).bfloat16()
for codec in ("dense", "hans"):
    compressed = hans_npu.compress(weights, codec=codec)
    assert compressed.nbytes < 0.9 * weights.nbytes
    assert torch.equal(hans_npu.decompress(compressed), weights)

command = Path(sys.prefix, "bin", "hans-npu")
with tempfile.TemporaryDirectory() as folder:
    original, small, restored = (Path(folder, f"{name}.safetensors") for name in "abc")
    safetensors.torch.save_file({"weights": weights}, original)
    subprocess.run([command, "compress", original, small], check=True)
    subprocess.run([command, "decompress", small, restored], check=True)
    assert small.stat().st_size < 0.8 * original.stat().st_size
    assert torch.equal(safetensors.torch.load_file(restored)["weights"], weights)
subprocess.run([command, "doctor"], check=True)
