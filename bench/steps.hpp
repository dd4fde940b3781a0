#pragma once

#include <stdexcept>

#include "harness.hpp"
#include "methods/table.hpp"

namespace krig::bench {

inline std::shared_ptr<detail::Problem> problem_for(const GP& gp, const Sample& data,
                                                    const Options& options) {
  Summary summary;
  return detail::MethodChoice(detail::built_in_methods(), gp)
      .make_problem(gp, data.x, data.y, options, detail::Purpose::fit, summary);
}

// As inside a fit: new parameters in, the log marginal likelihood and its whole gradient out.
inline void measure_step(Case& run, detail::Problem& problem, const detail::EvidencePtr& objective,
                         const std::function<Timed()>& make_floor = {}) {
  std::vector<double> values;
  for (const Parameter& parameter : problem.model.named_parameters()) values.push_back(parameter.value);
  std::vector<double> gradient(values.size());
  detail::Evidence evidence;
  run.measure(
      [&] {
        problem.set_parameters(values, objective->rows_read());
        if (!objective->evaluate(0, evidence)) throw std::runtime_error("the matrix did not factorise");
        detail::gather_gradient(problem, evidence, gradient);
        double check = evidence.value;  // Plus the gradient by the parameters' logarithms
        for (std::size_t k = 0; k < values.size(); ++k) check += values[k] * gradient[k];
        return check;
      },
      {}, make_floor);
}

inline void measure_step(Case& run, detail::Problem& problem, const detail::InferenceMethod& method,
                         const std::function<Timed()>& make_floor = {}) {
  measure_step(run, problem, method.marginal_likelihood(problem), make_floor);
}

}  // namespace krig::bench
