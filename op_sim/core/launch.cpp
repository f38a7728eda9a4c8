#include "op_sim/core/launch.h"

#include <cfenv>

#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

// The chip rounds to nearest and keeps subnormals, whatever the host program has asked for.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

}  // namespace

Report Run(const Options& options, uint32_t blocks, const std::vector<Buffer>& buffers,
           const std::function<void()>& kernel) {
  constexpr uint32_t kMaxBlocks = 65535;
  if (blocks == 0 || blocks > kMaxBlocks) {
    throw std::invalid_argument("a launch has 1 to 65535 blocks, not " + std::to_string(blocks));
  }
  const DefaultFloatingPoint environment;
  return Machine(options, blocks, buffers, kernel).Run();
}

}  // namespace hans_npu::sim
