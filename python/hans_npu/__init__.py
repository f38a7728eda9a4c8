"""Lossless tensor compression and PyTorch operators for Ascend NPUs and their hosts."""

import importlib.metadata

from hans_npu import cann as cann
from hans_npu import cpu as cpu
from hans_npu import dense as dense
from hans_npu import flat as flat
from hans_npu import model as model
from hans_npu import ops as ops
from hans_npu import weight as weight
from hans_npu._core import CorruptDataError as CorruptDataError
from hans_npu._layers.linear import grouped_linear as grouped_linear
from hans_npu._layers.linear import linear as linear
from hans_npu._layers.model import compress_model as compress_model
from hans_npu._layers.model import decompress_model as decompress_model
from hans_npu._runtime.errors import WrongBaseError as WrongBaseError
from hans_npu.compressed import CompressedTensor as CompressedTensor
from hans_npu.compressed import compress as compress
from hans_npu.compressed import decompress as decompress
from hans_npu.files import load_file as load_file
from hans_npu.files import restored as restored
from hans_npu.files import safe_open as safe_open
from hans_npu.files import save_file as save_file
from hans_npu.ops.hans_sizes import hans_buffer_sizes as hans_buffer_sizes
from hans_npu.ops.hans_sizes import hans_used_bytes as hans_used_bytes
from hans_npu.ops.hans_torch_npu import npu_hans_decode as npu_hans_decode
from hans_npu.ops.hans_torch_npu import npu_hans_encode as npu_hans_encode
from hans_npu.simulator import SimulationError as SimulationError
from hans_npu.simulator import simulate as simulate

__version__ = importlib.metadata.version("hans_npu")
