#pragma once

#include "inference/method.hpp"

namespace krig::test {

// Exact inference by plain formulas on the host, against the interfaces of src/inference alone. It shows what
// a method must supply, and that the rest of the library asks for nothing more.
const detail::InferenceMethod& dense_method();

}  // namespace krig::test
