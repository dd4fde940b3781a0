#include "krig/options.hpp"

#include <charconv>

#include "krig/errors.hpp"
#include "krig/summary.hpp"

namespace krig {

Device Device::parse(std::string_view text) {
  if (text == "auto") return automatic();
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  if (text.starts_with("cuda:")) {
    int index = 0;
    const char* end = text.data() + text.size();
    const auto result = std::from_chars(text.data() + 5, end, index);
    if (result.ec == std::errc() && result.ptr == end && index >= 0) return cuda(index);
  }
  throw InvalidArgument("unknown device '" + std::string(text) + "': use auto, cpu, cuda or cuda:N");
}

std::string Device::to_string() const {
  if (kind_ == Kind::cuda) return "cuda:" + std::to_string(index_);
  return kind_ == Kind::cpu ? "cpu" : "auto";
}

std::string to_string(Precision precision) {
  if (precision == Precision::automatic) return "auto";
  return precision == Precision::float64 ? "float64" : "float32";
}

std::string to_string(Solver solver) {
  if (solver == Solver::automatic) return "auto";
  if (solver == Solver::kronecker) return "kronecker";
  if (solver == Solver::state_space) return "state-space";
  return solver == Solver::cholesky ? "cholesky" : "cg";
}

std::string to_string(Method method) {
  if (method == Method::exact) return "exact";
  if (method == Method::variational) return "variational";
  if (method == Method::vecchia) return "vecchia";
  return method == Method::laplace ? "laplace" : "sgpr";
}

Precision parse_precision(std::string_view text) {
  for (const Precision precision : {Precision::automatic, Precision::float64, Precision::float32}) {
    if (text == to_string(precision)) return precision;
  }
  throw InvalidArgument("unknown precision '" + std::string(text) + "': use float64 or float32");
}

Solver parse_solver(std::string_view text) {
  for (const Solver solver :
       {Solver::automatic, Solver::cholesky, Solver::cg, Solver::kronecker, Solver::state_space}) {
    if (text == to_string(solver)) return solver;
  }
  throw InvalidArgument("unknown solver '" + std::string(text) +
                        "': use auto, cholesky, cg, kronecker or state-space");
}

}  // namespace krig
