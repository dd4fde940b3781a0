#include "cli/commands.hpp"
#include "krig/errors.hpp"

namespace krig::cli {

void run_suggest(const Arguments&) { throw Unsupported("this krig has no acquisition functions"); }

}  // namespace krig::cli
