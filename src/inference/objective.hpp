#pragma once

#include <memory>

#include "model/problem.hpp"
#include "optimise/lbfgsb.hpp"
#include "solvers/factorised.hpp"

namespace krig::detail {

// What a fit maximises. It evaluates one Problem, to which it keeps a reference, again and again as that
// problem's parameters change.
class EvidenceFunction {
 public:
  virtual ~EvidenceFunction() = default;

  // Returns false if the matrix will not factorise with this much added to each row's noise.
  virtual bool evaluate(double jitter, Evidence& out) = 0;
  // The same, given the problem's own covariance at that jitter, which it need not factorise again.
  virtual bool evaluate_with(const FactorisedCovariance& /*covariance*/, double jitter, Evidence& out) {
    return evaluate(jitter, out);
  }
  virtual RowsRead rows_read() const { return RowsRead::all; }

  // After evaluate(): the log probability of each row's label given the others, in total; or NaN. An
  // objective has it if it favours lengthscales that are too long.
  virtual double held_out_score() const { return std::numeric_limits<double>::quiet_NaN(); }

  // These two are called at the parameters where a search has ended.
  // An objective may hold something fixed during a search, such as neighbours. Returns true if it has had to
  // choose that again, so that the search must go on.
  virtual bool renew() { return false; }
  // What to add to the mean's constants to make them the best; empty if that is left to the optimiser.
  virtual Vector shift_of_constants(double /*jitter*/) { return {}; }
  // The optimiser that suits it. `function` is the negative objective over scaled parameters.
  virtual Minimum minimise(const Differentiable& function, const Vector& start, const Vector& lower,
                           const Vector& upper, const MinimiserSettings& settings) {
    return detail::minimise(function, start, lower, upper, settings);
  }
};

using EvidencePtr = std::unique_ptr<EvidenceFunction>;

}  // namespace krig::detail
