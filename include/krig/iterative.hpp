#pragma once

#include <cstdint>

namespace krig {

struct IterativeOptions {
  double tolerance = 1e-3;
};

struct IterativeSummary {
  std::int64_t iterations = 0;
  double residual = 0;
};

}  // namespace krig
