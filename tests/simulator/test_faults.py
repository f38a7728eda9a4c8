import re

import pytest

import hans_npu
from simulator.bench import KERNELS, region, start

SOURCES = sorted(KERNELS.rglob("faults_*.cpp"))


def marked_faults(source):
    name = None
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if case := re.match(r"(?:FUNCTION_)?CASE\((\w+)\)", line):
            name = case[1]
        if mark := re.search(r"  // <- ([\w-]+): (.*)", line):
            yield pytest.param(
                name, f"{source.relative_to(KERNELS)}:{number}", *mark.groups(), id=name
            )


FAULTS = [fault for source in SOURCES for fault in marked_faults(source)]


def attempt(name, faulty, **options):
    blocks = {"cores": 4, "mixed": 2}.get(name.partition("_")[0], 1)
    with hans_npu.simulate(**options) as simulation:
        return start(simulation, name, [faulty], blocks=blocks)


def test_every_faulty_kernel_is_marked():
    assert len(FAULTS) == sum(source.read_text().count("CASE(") for source in SOURCES) > 0


@pytest.mark.parametrize(("name", "line", "kind", "words"), FAULTS)
def test_fault_is_reported_at_its_line_and_its_repair_is_clean(name, line, kind, words):
    soc = "Ascend950PR" if line.startswith("a950/") else "Ascend910B1"
    with pytest.raises(hans_npu.SimulationError) as caught:
        attempt(name, True, soc=soc)
    assert str(caught.value).startswith(f"tests/simulator/kernels/{line}: ")
    assert words in str(caught.value)
    assert caught.value.kind == kind
    assert attempt(name, False, soc=soc).warnings == []


def test_a_race_names_both_lines():
    with pytest.raises(hans_npu.SimulationError) as caught:
        attempt("write_after_read", True)
    later, earlier = map(int, re.findall(r"faults_races\.cpp:(\d+)", str(caught.value)))
    assert later - earlier == 2


def test_only_a_workspace_may_keep_undefined_bytes():
    with hans_npu.simulate() as simulation:
        start(simulation, "storing_what_was_never_written", [True], workspace=1)
        with pytest.raises(hans_npu.SimulationError, match="undefined"):
            start(simulation, "storing_what_was_never_written", [True], workspace=0)


def test_a_workspace_starts_undefined_and_carries_over_to_the_next_launch():
    workspace = region()

    def copy(count, source, out, workspace=None):
        start(simulation, "cores_stream", [1, 0, count], [source, None, out], workspace=workspace)

    with hans_npu.simulate() as simulation:
        with pytest.raises(hans_npu.SimulationError, match="1024 undefined bytes at argument 2"):
            copy(256, workspace, region(), workspace=0)
        copy(256, region(), workspace, workspace=2)
        copy(256, workspace, region())
        with pytest.raises(hans_npu.SimulationError, match="at argument 2, byte 1024"):
            copy(512, workspace, region())


def test_more_meeting_blocks_than_cores_would_hang():
    with hans_npu.simulate(cores=3) as simulation:
        with pytest.raises(hans_npu.SimulationError, match="4 blocks on a chip that runs 3"):
            start(simulation, "cores_miss_a_meeting", [False], blocks=4)
        start(simulation, "cores_write_the_same_byte", [False], blocks=4)


@pytest.mark.parametrize(
    "name",
    [
        "read_after_write",
        "scalar_store_then_vector",
        "vector_then_scalar_load",
        "past_the_budget",
        "set_overtakes_the_last_wait",
    ],
)
def test_vendor_profile_accepts_what_the_compiler_or_the_chip_would(name):
    assert attempt(name, True, profile="vendor").warnings == []


def test_vendor_profile_charges_for_the_barriers_it_assumes():
    assumed, written = (attempt("read_after_write", f, profile="vendor") for f in (True, False))
    assert assumed.cycles == pytest.approx(written.cycles, abs=2)


@pytest.mark.parametrize("name", ["write_after_read", "past_the_tensor", "flag_left_set"])
def test_vendor_profile_notes_real_risks_and_goes_on(name):
    (warning,) = attempt(name, True, profile="vendor").warnings
    assert warning.startswith("tests/simulator/kernels/faults_")


@pytest.mark.parametrize("name", ["past_the_argument", "wait_without_set", "too_many_repeats"])
def test_vendor_profile_stops_where_no_chip_could_go_on(name):
    with pytest.raises(hans_npu.SimulationError):
        attempt(name, True, profile="vendor")
