#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "krig/options.hpp"

namespace krig {

enum class Method { exact, laplace, sgpr, vecchia, variational };

/// "exact", "laplace", "sgpr", "vecchia", "variational".
KRIG_API std::string to_string(Method method);

/// Of one term of a linear or quadratic mean, in the units of the data.
struct TrendCoefficient {
  std::string name{};  ///< Such as "intercept", "depth" or "x[0] * x[1]"; with several outputs, "zinc: depth"
  double value = 0;
  double standard_error = 0;  ///< Given the hyperparameters
};

/// How a posterior was really computed.
struct Summary {
  Method method = Method::exact;
  Device device = Device::cpu();
  std::string device_reason{};  ///< Why Device::automatic() chose it; empty if it was asked for
  Precision precision = Precision::float64;
  Precision requested_precision = Precision::float64;
  Solver solver = Solver::cholesky;
  Solver requested_solver = Solver::automatic;
  std::int64_t rows = 0;
  double jitter = 0;             ///< The variance added to every row's noise so that K would factorise
  std::int64_t fit_rows = 0;     ///< The rows that set the parameters; 0 if they were given
  std::int64_t evaluations = 0;  ///< The likelihood evaluations of the fit on that many rows
  bool converged = true;         ///< The optimiser and every iterative solve met their tolerances
  std::vector<std::string> warnings{};
  IterativeSummary iterative{};             ///< For Solver::cg
  std::string solver_reason{};              ///< Why Solver::automatic chose it; empty if it was asked for
  std::int64_t neighbours = 0;              ///< For Method::vecchia, the most that a row is conditioned on
  std::int64_t prediction_neighbours = 0;   ///< The same for a test point
  std::int64_t hyperparameter_samples = 0;  ///< The draws of a mixture; 0 for a point estimate
  double r_hat = 0;              ///< Their chains' largest split R-hat, which is near 1 if they mixed
  double effective_samples = 0;  ///< Their chains' least effective sample size
  std::vector<TrendCoefficient> trend{};  ///< A stream has them only in its snapshots
};

}  // namespace krig
