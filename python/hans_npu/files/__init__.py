"""Compressed checkpoints: single files, and whole model folders. See docs/checkpoints.md."""

from hans_npu.files._compress import compress_path
from hans_npu.files._reader import load_file, safe_open
from hans_npu.files._restore import decompress_path, restored, verify_path
from hans_npu.files._source import UnsupportedFileError
from hans_npu.files._writer import save_file
from hans_npu.files.config import original_config

__all__ = [
    "UnsupportedFileError",
    "compress_path",
    "decompress_path",
    "load_file",
    "original_config",
    "restored",
    "safe_open",
    "save_file",
    "verify_path",
]
