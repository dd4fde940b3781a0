#include "inference/method.hpp"

#include <fmt/core.h>

#include "krig/errors.hpp"

namespace krig::detail {

MethodChoice::MethodChoice(Table table, const GP& gp) : table_(table) {
  const auto found =
      std::ranges::find_if(table, [&](const InferenceMethod* method) { return method->is_asked_by(gp); });
  if (found == table.end()) throw Unsupported("no method of inference serves this model");
  first_ = *found;
}

const InferenceMethod& MethodChoice::choose(const Problem& problem, Purpose purpose,
                                            std::string* reason) const {
  const MethodTraits first = first_->traits();
  if (problem.model.mean.basis_size() > 0 && !first.allows_trend) {
    throw Unsupported(
        "a linear or quadratic mean needs Gaussian noise and no inducing points; add linear() to the kernel "
        "instead");
  }
  const Solver asked = problem.options.solver;
  for (const InferenceMethod* method : table_) {
    if (!serves(*method)) continue;
    std::string why = asked == Solver::automatic ? method->why_preferred(problem, purpose) : "";
    if (why.empty() && asked != method->traits().solver) continue;
    if (reason != nullptr) *reason = std::move(why);
    return *method;
  }
  throw Unsupported(fmt::format("the {} method needs the {} solver, not {}", to_string(first.method),
                                to_string(first.solver), to_string(asked)));
}

EvidencePtr MethodChoice::objective(const Problem& problem, const FitOptions& options) const {
  const InferenceMethod& chosen = choose(problem, Purpose::fit);
  if (options.objective == Objective::marginal_likelihood)
    return chosen.steps_of_fit(problem, options.batch_size);
  // Another solver may stand in, unless the user asked for one that stores no matrix.
  const bool must_not_store = problem.options.solver != Solver::automatic && chosen.traits().is_iterative;
  for (const InferenceMethod* method : table_) {
    if (must_not_store || !serves(*method)) continue;
    if (EvidencePtr found = method->leave_one_out_objective(problem)) return found;
  }
  throw Unsupported("the leave-one-out objective needs an exact model and the cholesky solver");
}

}  // namespace krig::detail
