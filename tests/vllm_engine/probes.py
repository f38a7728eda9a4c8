"""What runs inside an engine's workers, to see what they hold and read."""

import gc

import torch

from hans_npu._layers.weight import CompressedWeight


class Probes:
    """Given as `worker_extension_cls`."""

    def weights(self):
        """The names of the compressed parameters and of the plain matrices, with their bytes."""
        parameters = dict(self.model_runner.get_model().named_parameters())
        compressed = {k: v for k, v in parameters.items() if isinstance(v, CompressedWeight)}
        shapes = {tuple(weight.shape) for weight in compressed.values()}
        gc.collect()
        return {
            "compressed": sorted(compressed),
            "codecs": {weight.stored.codec for weight in compressed.values()},
            "held": sum(weight.stored.nbytes for weight in compressed.values()),
            "stands_for": sum(weight.nbytes for weight in compressed.values()),
            "plain": sorted(
                k for k, v in parameters.items() if k not in compressed and v.dim() > 1
            ),
            "plain_copies": sum(
                isinstance(x, torch.nn.Parameter) and not x.is_meta and tuple(x.shape) in shapes
                for x in gc.get_objects()
                if issubclass(type(x), torch.Tensor) and not isinstance(x, CompressedWeight)
            ),
        }
