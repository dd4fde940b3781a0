#include "methods/table.hpp"

#include "krig/errors.hpp"

namespace krig::detail {

Method method_of(const BoundModel& model) {
  if (!model.observations.is_gaussian()) return Method::laplace;
  return model.inducing.size() > 0 ? Method::sgpr : Method::exact;
}

Solver choose_solver(const Problem& problem, bool for_fit, bool has_saved_solve) {
  const Solver asked = problem.options.solver;
  const Method method = method_of(problem.model);
  const bool has_trend = problem.model.mean.basis_size() > 0;
  if (has_trend && method != Method::exact) {
    throw Unsupported(
        "a linear or quadratic mean needs Gaussian noise and no inducing points; add linear() to the kernel "
        "instead");
  }
  if (method != Method::exact) {
    if (asked == Solver::automatic || asked == Solver::cholesky) return Solver::cholesky;
    throw Unsupported("the " + to_string(method) + " method needs the cholesky solver, not " +
                      to_string(asked));
  }
  if (asked != Solver::automatic) return asked;
  if (prefers_kronecker(problem)) return Solver::kronecker;
  return has_saved_solve || prefers_cg(problem, for_fit) ? Solver::cg : Solver::cholesky;
}

InferencePtr infer(const Problem& problem, Solver solver, const Vector& saved, Summary& summary) {
  summary.method = method_of(problem.model);
  summary.solver = solver;
  if (summary.method == Method::laplace) return infer_by_laplace(problem, summary);
  if (summary.method == Method::sgpr) return infer_by_sgpr(problem, summary);
  if (solver == Solver::kronecker) return infer_by_kronecker(problem, summary);
  return solver == Solver::cg ? infer_by_cg(problem, saved, summary) : infer_by_cholesky(problem, summary);
}

EvidencePtr evidence_function(const Problem& problem, Solver solver, Objective objective) {
  const Method method = method_of(problem.model);
  if (objective == Objective::leave_one_out) {
    if (method == Method::exact && problem.options.solver != Solver::cg)
      return leave_one_out_evidence(problem);
    throw Unsupported("the leave-one-out objective needs an exact model and the cholesky solver");
  }
  if (method == Method::laplace) return laplace_evidence(problem);
  if (method == Method::sgpr) return sgpr_evidence(problem);
  if (solver == Solver::kronecker) return kronecker_evidence(problem);
  return solver == Solver::cg ? cg_evidence(problem) : cholesky_evidence(problem);
}

}  // namespace krig::detail
