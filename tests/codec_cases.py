"""The codecs that the shared tests run. A new one joins them by being registered."""

from hans_npu import _codecs

CODECS = [name for name, codec in _codecs.CODECS.items() if not codec.needs_base]
