#include "gp/methods.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

InferencePtr infer_by_sgpr(const Problem&, Summary&) { throw Unsupported("this build has no SGPR"); }
EvidencePtr sgpr_evidence(const Problem&) { throw Unsupported("this build has no SGPR"); }
Matrix choose_inducing_points(const Kernel&, const MatrixRef&, Index, const Options&) {
  throw Unsupported("this build has no SGPR");
}

}  // namespace krig::detail
