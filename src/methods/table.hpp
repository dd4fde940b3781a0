#pragma once

// The methods of inference. Each infer_*() adds its jitter, warnings and convergence to the summary.

#include <memory>

#include "inference/whitened/inference.hpp"

namespace krig::detail {

using InferencePtr = std::shared_ptr<const Inference>;
using EvidencePtr = std::unique_ptr<EvidenceFunction>;

// It starts from summary.jitter.
InferencePtr infer_by_cholesky(const Problem& problem, Summary& summary);
EvidencePtr cholesky_evidence(const Problem& problem);
EvidencePtr leave_one_out_evidence(const Problem& problem);

InferencePtr infer_by_laplace(const Problem& problem, Summary& summary);
EvidencePtr laplace_evidence(const Problem& problem);

// `saved` is empty, or an earlier Inference::saved_solve() from a file, which is checked before use.
InferencePtr infer_by_cg(const Problem& problem, const Vector& saved, Summary& summary);
EvidencePtr cg_evidence(const Problem& problem);
// Whether Solver::automatic should take CG over Cholesky, to condition or to fit.
bool prefers_cg(const Problem& problem, bool for_fit);

InferencePtr infer_by_kronecker(const Problem& problem, Summary& summary);
EvidencePtr kronecker_evidence(const Problem& problem);
// Whether the problem has that structure and Solver::automatic should use it.
bool prefers_kronecker(const Problem& problem);

InferencePtr infer_by_sgpr(const Problem& problem, Summary& summary);
EvidencePtr sgpr_evidence(const Problem& problem);
// At most `count` rows of x that cover it well under the kernel, whose parameters are all given.
Matrix choose_inducing_points(const Kernel& kernel, const MatrixRef& x, Index count, const Options& options);

Method method_of(const BoundModel& model);
// The solver that a problem gets. Throws Unsupported if the one asked for cannot serve it.
Solver choose_solver(const Problem& problem, bool for_fit, bool has_saved_solve = false);
// These go to the method of the problem's model, with that solver.
InferencePtr infer(const Problem& problem, Solver solver, const Vector& saved, Summary& summary);
EvidencePtr evidence_function(const Problem& problem, Solver solver, Objective objective);

}  // namespace krig::detail
