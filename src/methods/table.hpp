#pragma once

#include "inference/method.hpp"

namespace krig::detail {

// krig's methods of inference.
MethodChoice::Table built_in_methods();

// Each is defined in the folder of its name, and SVGP in variational/.
const InferenceMethod& laplace_method();
const InferenceMethod& svgp_method();
const InferenceMethod& variational_method();
const InferenceMethod& sgpr_method();
const InferenceMethod& vecchia_method();
const InferenceMethod& state_space_method();
const InferenceMethod& kronecker_method();
const InferenceMethod& cg_method();
const InferenceMethod& cholesky_method();

}  // namespace krig::detail
