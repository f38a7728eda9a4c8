"""How an engine is to hold a model's weights, and the settings that rule compression out."""

from typing import Any, NamedTuple

from vllm.platforms import current_platform

from hans_npu._layers.contents import require_codec
from hans_npu.files.config import QUANT_METHOD
from hans_npu.integrations.vllm import _releases

MODES = ("exact", "fused", "plain")
FLAG = "--model-loader-extra-config"
_USE_PLAIN = f"""pass {FLAG} '{{"mode": "plain"}}' to keep them uncompressed in memory"""


class Options(NamedTuple):
    mode: str = "exact"
    codec: str = "dense"

    @property
    def exact(self) -> bool:
        return self.mode == "exact"


def options_for(engine: Any, by_default: bool) -> Options | None:
    """None if the weights stay plain. `by_default` is whether to compress without being asked."""
    given = {}
    # vllm-ascend 0.35 refuses a key in the additional config that it does not know.
    if isinstance(engine.additional_config, dict) and QUANT_METHOD in engine.additional_config:
        given["mode"] = engine.additional_config[QUANT_METHOD]
    extra = engine.load_config.model_loader_extra_config
    if isinstance(extra, dict):
        given |= {key: extra[key] for key in Options._fields if key in extra}
    options = Options(**given)
    if options.mode not in MODES:
        raise ValueError(
            f"the mode of {QUANT_METHOD} must be one of {', '.join(MODES)}, not {options.mode!r}"
        )
    require_codec(options.codec)
    has_kernels = current_platform.device_type in ("cpu", "npu")
    if options.mode == "plain" or not (given or (by_default and has_kernels)):
        return None
    if not has_kernels:
        raise ValueError(
            f"compressed weights need a CPU or an Ascend NPU, not {current_platform.device_type}: "
            + _USE_PLAIN
        )
    if setting := _needs_plain_weights(engine):
        raise ValueError(
            f"{setting} does not work with compressed weights: drop it, or {_USE_PLAIN}"
        )
    return options


def on_ascend() -> bool:
    return current_platform.device_type == "npu"


def _needs_plain_weights(engine: Any) -> str | None:
    if engine.offload_config.uva.cpu_offload_gb:
        return "--cpu-offload-gb"
    if engine.offload_config.prefetch.offload_group_size:
        return "--offload-group-size"
    if not on_ascend():
        return None
    if engine.model_config.enable_sleep_mode:
        return "--enable-sleep-mode"
    if engine.parallel_config.prefill_context_parallel_size > 1:
        return "--prefill-context-parallel-size"
    return _releases.ascend_setting_among(_releases.ASCEND_SETTINGS_FOR_PLAIN_WEIGHTS)
