// Starts the simulator's test kernels with arbitrary arguments and data. However faulty that makes
// them, a launch either ends or is reported, and it does the same a second time.
#include <cstring>
#include <iterator>
#include <string>

#include "op_host/launch/registry.h"
#include "op_sim/core/launch.h"
#include "tests/native/check.h"
#include "tests/simulator/kernels/cases.h"

namespace hans_npu::testing {
namespace {

// Faults of scalar code, which only the Python module is instrumented for, and slow ones. The
// cases that divide by an argument would be such faults too.
bool IsLeftOut(const std::string& name) {
  return name == "division_by_zero" || name == "array_overrun" || name.rfind("endless_", 0) == 0 ||
         name == "mixed_ring" || name.find("_measured_") != std::string::npos;
}

int64_t Argument(Random& random) {
  constexpr int64_t kEdges[] = {-1, 63, 64, 128, 255, 256, 2048, 4095, 65535, 65536};
  if (random() % 8 == 0) return kEdges[random() % std::size(kEdges)];
  return random() % (random() % 4 == 0 ? 70 : 3);
}

std::string Outcome(const CasePlan& plan, sim::Profile profile, uint32_t blocks,
                    std::vector<Buffer> memory) {
  const bool meets = std::strncmp(plan.name, "cores_", 6) == 0;
  KernelCall call{
      meets ? blocks : 1, nullptr, {}, {reinterpret_cast<const char*>(&plan), sizeof(plan)}};
  std::vector<sim::Buffer> buffers;
  for (Buffer& buffer : memory) {
    buffers.push_back({buffer.data(), buffer.size()});
    call.buffers.push_back(buffer.data());
  }
  const Kernel& kernel = FindKernel(meets ? "test_case_on_meeting_cores" : "test_case", call);
  std::string outcome;
  try {
    const sim::Options options{{4, 2, a2::kUbBudget}, profile, 1, {}};
    outcome =
        std::to_string(sim::Run(options, call.blocks, buffers, [&] { kernel.start(call); }).cycles);
  } catch (const sim::SimulationError& error) {
    outcome = error.what();
  }
  for (const Buffer& buffer : memory) outcome.append(buffer.begin(), buffer.end());
  return outcome;
}

}  // namespace

void FuzzOnce(Random& random) {
  const std::string& name = std::next(Cases().begin(), random() % Cases().size())->first;
  if (IsLeftOut(name)) return;
  CasePlan plan{};
  name.copy(plan.name, sizeof(plan.name) - 1);
  for (int64_t& argument : plan.arguments) argument = Argument(random);
  constexpr sim::Type kTypes[] = {sim::Type::kU8,  sim::Type::kU16, sim::Type::kF16,
                                  sim::Type::kI32, sim::Type::kU32, sim::Type::kF32};
  if (random() % 8 != 0)
    plan.arguments[0] = static_cast<int64_t>(kTypes[random() % std::size(kTypes)]);

  std::vector<Buffer> memory(3, Buffer(kRegionBytes));
  for (Buffer& buffer : memory) {
    const uint64_t bits = random() % 2 == 0 ? ~uint64_t{0} : 0x000003E0000003E0;  // Valid offsets.
    for (size_t at = 0; at < buffer.size(); at += sizeof(bits)) {
      const uint64_t word = random() & bits;
      std::memcpy(&buffer[at], &word, sizeof(word));
    }
  }
  const auto profile = random() % 2 == 0 ? sim::Profile::kStrict : sim::Profile::kVendor;
  const uint32_t blocks = 1 + random() % 5;
  CHECK(Outcome(plan, profile, blocks, memory) == Outcome(plan, profile, blocks, memory));
}

}  // namespace hans_npu::testing
