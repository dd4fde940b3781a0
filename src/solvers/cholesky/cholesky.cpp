#include "solvers/cholesky/cholesky.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/progress.hpp"

namespace krig::detail {

double pivot_tolerance(Real real, Size n) {
  return std::max(8.0, 2 * std::sqrt(static_cast<double>(n))) * epsilon_of(real);
}

std::span<const double> jitter_ladder(Real real) {
  static constexpr std::array kDouble{1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4};
  static constexpr std::array kFloat{1e-5, 1e-4, 1e-3, 1e-2};
  if (real == Real::f64) return kDouble;
  return kFloat;
}

void throw_unfactorisable(const std::string& what, const Factorisation& failure, Size item) {
  if (!std::isfinite(failure.trace())) {
    throw InvalidArgument(fmt::format(
        "the kernel overflowed in {} (item {}, pivot {}); rescale the inputs or lower its variance or degree",
        what, item, failure.pivot()));
  }
  throw NotPositiveDefinite(
      fmt::format(
          "{} is not positive definite (item {}, pivot {}), even with jitter {:.3g}; add noise, remove "
          "duplicate rows or check the kernel",
          what, item, failure.pivot(), failure.jitter),
      item, failure.pivot());
}

void queue_cholesky(Backend& backend, const View& a, const View& report) {
  backend.cholesky(a, cloned(backend, a.diagonal().t()), pivot_tolerance(a.real, a.rows), report);
}

Factorisation try_cholesky(Backend& backend, const View& a) {
  const DeviceMatrix report(backend, Real::f64, kReportRows);
  queue_cholesky(backend, a, report);
  Factorisation result;
  download(backend, {{report, result.host()}});
  return result;
}

Factorisation factorise(Backend& backend, const View& a, const std::function<void(double)>& fill,
                        const std::string& what, double least_jitter) {
  Factorisation result;
  const auto attempt = [&](double jitter) {
    note_progress("factorising", 0, 1);
    fill(jitter);
    result = {try_cholesky(backend, a).report, jitter};
    return !result.failed();
  };
  if (!attempt(least_jitter) &&
      !with_jitter(a.real, result.trace() / static_cast<double>(a.rows), least_jitter, attempt)) {
    throw_unfactorisable(what, result);
  }
  return result;
}

}  // namespace krig::detail
