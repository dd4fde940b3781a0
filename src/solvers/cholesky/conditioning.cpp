#include "solvers/cholesky/conditioning.hpp"

#include <fmt/core.h>

#include "core/checks.hpp"

namespace krig::detail {
namespace {

constexpr std::string_view kBadlyConditioned = "the covariance matrix is badly conditioned";

bool is_badly_conditioned(double conditioning, Real real) {
  return !(conditioning * epsilon_of(real) < 0.01);
}

}  // namespace

double conditioning_of(const DeviceKernel& kernel, const View& features, const View& noise,
                       const View& corner, Size n, double estimate) {
  if (!is_badly_conditioned(estimate, corner.real)) return estimate;
  Backend& backend = kernel.backend();
  const DeviceMatrix diagonal(backend, corner.real, corner.rows);
  kernel.diagonal(features, diagonal);
  add(backend, 1, noise, diagonal);
  Vector entries(corner.rows);
  Vector pivots(corner.rows);
  download(backend,
           {{diagonal, view_of(entries)}, {cloned(backend, corner.diagonal().t()), view_of(pivots)}});
  return std::min(estimate, static_cast<double>(n) * (entries.array() / pivots.array().square()).maxCoeff());
}

void warn_of_jitter(Summary& summary) {
  if (summary.jitter == 0) return;
  summary.warnings.push_back(
      fmt::format("the covariance matrix is singular to rounding, so jitter {:.3g} was added to every "
                  "row's noise; look for duplicate rows or too little noise",
                  summary.jitter));
}

bool warns_of_conditioning(const Summary& summary) {
  return std::ranges::any_of(summary.warnings,
                             [](const std::string& text) { return text.starts_with(kBadlyConditioned); });
}

void warn_of_conditioning(double conditioning, Real real, Summary& summary) {
  if (!is_badly_conditioned(conditioning, real) || warns_of_conditioning(summary)) return;
  summary.warnings.push_back(fmt::format("{} (about {:.0e}), so results have few correct digits; add noise{}",
                                         kBadlyConditioned, conditioning,
                                         real == Real::f32 ? " or use float64 (--precision float64)" : ""));
}

}  // namespace krig::detail
