#include "support/devices.hpp"

#include <cstdlib>
#include <limits>

#include "krig/info.hpp"

namespace krig::test {

const std::string& why_no_gpu() {
  static const std::string reason = [] {
    const SystemInfo info = system_info();
    return info.gpus.empty() ? "no GPU: " + info.cuda_problem : info.gpus.front().problem;
  }();
  return reason;
}

bool is_gpu_required() { return std::getenv("KRIG_REQUIRE_GPU") != nullptr; }

double tolerance(Precision precision, double condition) {
  const double epsilon = precision == Precision::float32 ? std::numeric_limits<float>::epsilon()
                                                         : std::numeric_limits<double>::epsilon();
  return epsilon * (32 + 4 * condition);
}

void OnEveryBackend::SetUp() {
  if (GetParam().device.kind() == Device::Kind::cuda) {
    KRIG_SKIP_WITHOUT_GPU();
  }
}

std::string configuration_name(const ::testing::TestParamInfo<Configuration>& info) {
  return (info.param.device.kind() == Device::Kind::cuda ? "cuda_" : "cpu_") +
         to_string(info.param.precision);
}

}  // namespace krig::test
