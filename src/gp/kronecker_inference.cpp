#include "gp/methods.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

InferencePtr infer_by_kronecker(const Problem&, Summary&) {
  throw Unsupported("this build has no kronecker solver");
}
EvidencePtr kronecker_evidence(const Problem&) { throw Unsupported("this build has no kronecker solver"); }
bool prefers_kronecker(const Problem&) { return false; }

}  // namespace krig::detail
