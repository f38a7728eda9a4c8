"""A KV connector that keeps vLLM's blocks compressed. See docs/kv-connector.md.

Only `connector.py`, `_metrics.py` and `_engine.py` import vLLM.
"""

import time

# vLLM imports its plugins before it reads any weight.
STARTED_NS = time.time_ns()


def register() -> None:
    """Make the name "HansConnector" known to vLLM. The plugin's `register` calls this."""
    from vllm.distributed.kv_transfer.kv_connector.factory import KVConnectorFactory

    if "HansConnector" not in KVConnectorFactory._registry:
        KVConnectorFactory.register_connector(
            "HansConnector", f"{__name__}.connector", "HansConnector"
        )
