#include "gp/methods.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

InferencePtr infer_by_cg(const Problem&, const Vector&, Summary&) {
  throw Unsupported("this build has no cg solver");
}
EvidencePtr cg_evidence(const Problem&) { throw Unsupported("this build has no cg solver"); }
bool prefers_cg(const Problem&, bool) { return false; }

}  // namespace krig::detail
