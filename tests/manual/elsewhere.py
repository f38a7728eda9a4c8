"""Examples that are not run from their page, since they install, build or need CANN.

Each key is a pattern for the start of a shell command, or for any part of a Python block. A command
that starts with a script which the workflow runs needs no entry.
"""

WORKFLOW = ".github/workflows/ci.yml"

# What does the same: a script or the workflow, and the words with which it does so.
RUN_BY = {
    r"source \S*/set_env\.sh$": (WORKFLOW, 'source "$CANN_SET_ENV"'),
    r"pip install torch(-npu)?==": (WORKFLOW, '"torch-npu==$TORCH_VERSION"'),
    r"CMAKE_ARGS=-DHANS_NPU_CANN=ON pip install": (WORKFLOW, "-DHANS_NPU_CANN=ON"),
}

# Why nothing can.
NOT_RUN = {
    r"CMAKE_ARGS=-DCMAKE_ASC_RUN_MODE=cpu pip install": "It needs CANN's compiler.",
    r"cann\.emulate\(": "It needs kernels that CANN compiled, and the stand-in has only a probe.",
}
