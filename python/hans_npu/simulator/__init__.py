"""Runs the AscendC kernels on a simulated chip that checks them and models their cost."""

from hans_npu.simulator.cost import Cost as Cost
from hans_npu.simulator.cost import Line as Line
from hans_npu.simulator.simulation import Simulation as Simulation
from hans_npu.simulator.simulation import SimulationError as SimulationError
from hans_npu.simulator.simulation import simulate as simulate
