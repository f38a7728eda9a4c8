# The AscendC simulator.
