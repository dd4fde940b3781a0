#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>

#include "backend/device_matrix.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

// One column of a Cholesky report, on the host.
struct Factorisation {
  std::array<double, kReportRows> report{};
  double jitter = 0;

  bool failed() const { return report[kFailedPivot] != 0; }
  Size pivot() const { return static_cast<Size>(report[kFailedPivot]) - 1; }
  double trace() const { return report[kTrace]; }
  double log_determinant() const { return report[kLogDeterminant]; }
  double smallest_pivot() const { return report[kSmallestPivot]; }
  // A cheap estimate of the condition number.
  double conditioning() const { return trace() / smallest_pivot(); }
  View host() { return host_view(report.data(), kReportRows); }
};

// Below this share of its diagonal entry, a squared pivot among n rows is rounding error.
double pivot_tolerance(Real real, Size n);
// The jitters to try in turn after a failure, as shares of the mean diagonal.
std::span<const double> jitter_ladder(Real real);

// Calls attempt(jitter) with each jitter above `least`, for a mean diagonal of `scale`, until one returns
// true.
template <class Attempt>
bool with_jitter(Real real, double scale, double least, Attempt&& attempt) {
  return std::isfinite(scale) && std::ranges::any_of(jitter_ladder(real), [&](double share) {
           return share * scale > least && attempt(share * scale);
         });
}

// The error for a matrix that failed with every jitter: an overflow if its trace is not finite.
[[noreturn]] void throw_unfactorisable(const std::string& what, const Factorisation& failure, Size item = 0);

// Queues a ← chol(a), with pivots judged against a's own diagonal. report: kReportRows × 1, float64.
void queue_cholesky(Backend& backend, const View& a, const View& report);
// The same, and waits for the report.
Factorisation try_cholesky(Backend& backend, const View& a);

// a ← chol(A) with the least jitter that works, from `least_jitter` up, where fill(jitter) writes the lower
// triangle of A, with that jitter, to a. It waits. `what` names the matrix in an error.
Factorisation factorise(Backend& backend, const View& a, const std::function<void(double)>& fill,
                        const std::string& what, double least_jitter = 0);

}  // namespace krig::detail
