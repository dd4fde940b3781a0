#include "methods/table.hpp"

#include <array>

namespace krig::detail {

// Methods that a model must ask for come first. Then come the exact solvers, in order of preference; the last
// serves any problem.
MethodChoice::Table built_in_methods() {
  static const std::array table{&laplace_method(),   &svgp_method(),    &variational_method(),
                                &sgpr_method(),      &vecchia_method(), &state_space_method(),
                                &kronecker_method(), &cg_method(),      &cholesky_method()};
  return table;
}

}  // namespace krig::detail
