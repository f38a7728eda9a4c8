self-hosted-runner:
  labels: [ascend]
config-variables: [ASCEND_ARCHITECTURE, ASCEND_RUNNER, ASCEND_TORCH_VERSION, CANN_SET_ENV]
