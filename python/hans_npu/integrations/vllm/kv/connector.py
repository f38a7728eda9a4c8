"""vLLM's connector interface, which it makes once for its scheduler and once for each rank."""

from typing import Any

from vllm.distributed.kv_transfer.kv_connector.v1 import base
from vllm.distributed.parallel_state import get_pp_group, get_tp_group

from hans_npu.integrations.vllm.kv import _engine
from hans_npu.integrations.vllm.kv._caches import Caches
from hans_npu.integrations.vllm.kv._coder import Coder
from hans_npu.integrations.vllm.kv._messages import Answers, Orders
from hans_npu.integrations.vllm.kv._metrics import Prometheus, Stats
from hans_npu.integrations.vllm.kv._options import Options
from hans_npu.integrations.vllm.kv._scheduler import Scheduler
from hans_npu.integrations.vllm.kv._worker import Worker


class _Orders(Orders, base.KVConnectorMetadata):
    pass


class _Answers(Answers, base.KVConnectorWorkerMetadata):
    pass


class HansConnector(base.KVConnectorBase_V1):
    """A KV connector that keeps vLLM's blocks compressed, in host memory and in a folder.

    Name it as the `kv_connector` of vLLM's `--kv-transfer-config`. vLLM makes one for its scheduler
    and one for each rank, and calls the methods.
    """

    coder = Coder
    # A block that was not saved is only a later miss.
    requires_kv_delivery = False

    def __init__(self, vllm_config: Any, role: base.KVConnectorRole, kv_cache_config: Any) -> None:
        super().__init__(vllm_config, role, kv_cache_config)
        transfer = vllm_config.kv_transfer_config
        self._options = Options.of(transfer.kv_connector_extra_config)
        _engine.require_supported(vllm_config, kv_cache_config)
        self._worker: Worker | None = None
        self._failed_blocks: set[int] = set()
        if role == base.KVConnectorRole.SCHEDULER:
            # vLLM's default fails the request. It reads this once it has made the connector.
            transfer.kv_load_failure_policy = "recompute"
            self._ids: dict[str, list[int]] = {}
            self._scheduler = Scheduler(
                _engine.model_identity(vllm_config, self._options.folder is not None),
                vllm_config.parallel_config.world_size,
                kv_cache_config.kv_cache_groups[0].kv_cache_spec.block_size,
                kv_cache_config.num_blocks,
                saves=transfer.is_kv_producer,
            )

    # The scheduler's side.

    def may_load_async(self, request: Any) -> bool:
        """Say that any request's blocks may be loaded in the background."""
        return True

    def get_num_new_matched_tokens(
        self, request: Any, num_computed_tokens: int
    ) -> tuple[int | None, bool]:
        """Return how many more tokens can be loaded, or None until the ranks have looked."""
        tokens = self._scheduler.loadable_tokens(request, num_computed_tokens)
        return tokens, bool(tokens)

    def update_state_after_alloc(self, request: Any, blocks: Any, num_external_tokens: int) -> None:
        """Note the blocks that vLLM gave a request, and plan the load into them."""
        (ids,) = blocks.get_block_ids()
        self._ids[request.request_id] = list(ids)
        self._scheduler.admit(request, ids, num_external_tokens)

    def build_connector_meta(self, scheduler_output: Any) -> _Orders:
        """Tell the ranks what to look up, load and save in this step."""
        running = scheduler_output.scheduled_cached_reqs
        for name, new in zip(running.req_ids, running.new_block_ids, strict=True):
            if new and name not in running.resumed_req_ids:
                self._ids[name] += new[0]
        orders = self._scheduler.orders(scheduler_output.num_scheduled_tokens, self._ids)
        return _Orders(**vars(orders))

    def update_connector_output(self, connector_output: Any) -> None:
        """Pass the ranks' answers to the scheduler."""
        if connector_output.kv_connector_worker_meta is not None:
            self._scheduler.hear(connector_output.kv_connector_worker_meta)

    def request_finished(self, request: Any, block_ids: list[int]) -> tuple[bool, None]:
        """Forget a request. vLLM may free its blocks at once."""
        self._ids.pop(request.request_id, None)
        self._scheduler.finish(request)
        return False, None

    def reset_cache(self) -> bool:
        """Stop finding the blocks that were stored so far."""
        self._scheduler.forget()
        return True

    # A rank's side.

    def register_kv_caches(self, kv_caches: dict[str, Any]) -> None:
        """Start this rank's worker on vLLM's cache tensors."""
        if self._worker is not None:
            raise RuntimeError("HansConnector cannot follow a KV cache that is made anew")
        config = self._kv_cache_config
        page_bytes = {name: s.page_size_bytes for name, s in _engine.layer_specs(config).items()}
        caches = Caches(kv_caches, config.num_blocks, page_bytes)
        coder = self.coder(caches)
        tensor, pipeline = get_tp_group(), get_pp_group()
        self._worker = Worker(
            pipeline.rank_in_group * tensor.world_size + tensor.rank_in_group,
            _engine.layout_identity(self._vllm_config, caches),
            *(caches, coder, self._options),
        )
        _engine.watch_weights(self._worker.weights_may_have_changed)

    def _step(self) -> tuple[Worker, Orders]:
        assert self._worker is not None
        return self._worker, self._connector_metadata or Orders()

    def start_load_kv(self, forward_context: Any, **kwargs: Any) -> None:
        """Start this step's loads in the background."""
        worker, orders = self._step()
        worker.start_loads(orders)
        # Some releases skip `wait_for_save` in a step that computes nothing.
        if orders.idle:
            worker.save(orders)

    def wait_for_layer_load(self, layer_name: str) -> None:
        """Do nothing, since a request is not run until its load has ended."""

    def save_kv_layer(self, layer_name: str, *args: Any, **kwargs: Any) -> None:
        """Do nothing: all layers are saved after the step, so that a graph can capture it."""

    def wait_for_save(self) -> None:
        """Copy out the blocks that became full. A `kv_producer` also waits for their writes."""
        worker, orders = self._step()
        if not orders.idle:
            worker.save(orders)
        # Whoever prefills for another engine must have written its blocks before it answers.
        if orders.saves and not self._kv_transfer_config.is_kv_consumer:
            worker.flush()

    def get_finished(self, finished_req_ids: set[str]) -> tuple[None, set[str] | None]:
        """Return the requests whose loads have ended."""
        worker, orders = self._step()
        loaded, failed = worker.finished_loads(orders.idle)
        self._failed_blocks |= failed
        return None, loaded or None

    def get_block_ids_with_load_errors(self) -> set[int]:
        """Return the blocks that could not be loaded, which vLLM then computes."""
        failed, self._failed_blocks = self._failed_blocks, set()
        return failed

    def build_connector_worker_meta(self) -> _Answers | None:
        """Return this rank's answers for the scheduler, if it has any."""
        worker, orders = self._step()
        answers = worker.answer(orders)
        return _Answers(**vars(answers)) if answers.changed or answers.found else None

    def get_kv_connector_stats(self) -> Stats | None:
        """Return this rank's counters since the last call."""
        # In 0.23, `LLM` drops the counts of a step that has no output.
        if self._worker is None or self._step()[1].idle:
            return None
        counts = self._worker.counts.take()
        return Stats(counts) if counts else None

    @classmethod
    def build_kv_connector_stats(cls, data: dict[str, Any] | None = None) -> Stats:
        """Make the counters again from their dict."""
        return Stats(dict(data or {}))

    @classmethod
    def build_prom_metrics(cls, *arguments: Any) -> Prometheus:
        """Make the Prometheus counters."""
        return Prometheus(*arguments)

    def shutdown(self) -> None:
        """Stop this rank's worker."""
        if self._worker is not None:
            self._worker.close()
