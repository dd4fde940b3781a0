#pragma once

// The two ways in which a fit improves its starts on some rows.

#include "fit/parameter_space.hpp"
#include "inference/method.hpp"

namespace krig::detail {

// One stage of a fit.
struct SearchTask {
  MethodChoice methods;
  std::function<std::shared_ptr<Problem>()> make_problem;
  const ParameterSpace& space;
  const FitOptions& fit_options;
  MinimiserSettings settings;
  double jitter = 0;
  // The problem on the fewer rows whose optimum polish() starts from, if its curvature is worth measuring.
  std::function<std::shared_ptr<Problem>()> make_smaller_problem{};
};

// Where a search ended.
struct Outcome {
  Vector values;
  double score = -std::numeric_limits<double>::infinity();  // The objective plus the log priors
  int evaluations = 0;
  bool converged = false;
};

struct SearchResult {
  std::vector<Outcome> outcomes;  // The best first
  int evaluations = 0;
  bool met_singular_matrix = false;
};

// Optimises from every start, side by side.
SearchResult race(const SearchTask& task, const std::vector<Vector>& starts);
// Optimises from the best of `rivals`, and from each of `others`, one at a time.
SearchResult polish(const SearchTask& task, const std::vector<Vector>& rivals,
                    const std::vector<Vector>& others);

// `values` with larger variances, shorter lengthscales and more even ones, each for as long as that raises
// the objective's held-out score.
Vector tuned_on_held_out(const SearchTask& task, const Vector& values);

}  // namespace krig::detail
