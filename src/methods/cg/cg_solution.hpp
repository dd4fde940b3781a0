#pragma once

#include <optional>

#include "methods/cg/cg_trend.hpp"

namespace krig::detail {

// What conditioning by conjugate gradients solves for, on the host and with all rows.
struct CgSolution {
  CgTrend trend;
  Vector alpha;  // A⁻¹ trend.residual
  IterativeSummary summary{};
  std::optional<SampledValue> evidence{};

  // What a model file keeps.
  Vector saved() const;
};

// The saved solution if it belongs to this problem and meets its options. Otherwise it solves, from that one
// or from `earlier`, which is null or for fewer rows. The summary gets the warnings.
CgSolution find_solution(const CgProblem& cg, const Vector& saved, const CgSolution* earlier,
                         Summary& summary);

// For a solution that has no evidence yet. Throws NotConverged.
SampledValue estimate_evidence(const CgProblem& cg, const CgSolution& solution);

}  // namespace krig::detail
