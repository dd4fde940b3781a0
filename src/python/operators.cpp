#include "functions.hpp"

namespace krig::python {

void add_operators(Functions& f) {
  using Operator = CovarianceOperator;
  f.add("kernel_operator", kernel_operator, {"kernel", "x", "options"});
  f.add("matrix_free_operator", matrix_free_operator, {"kernel", "x", "options"});
  f.add("dense_operator", dense_operator, {"a", "options"});
  f.add("diagonal_operator", diagonal_operator, {"variances", "options"});
  f.add("identity_operator", identity_operator, {"size", "options"});
  f.add("low_rank_operator", low_rank_operator, {"root", "options"});
  f.add("kronecker", kronecker, {"a", "b"});
  f.add("operator_scale", +[](double scale, const Operator& a) { return scale * a; }, {"scale", "a"});
  f.add("operator_sum", +[](const Operator& a, const Operator& b) { return a + b; }, {"a", "b"});
  f.add("noise_operator", &Likelihood::noise_operator, {"n", "options"});
  f.add("gp_covariance", &GP::covariance, {"x", "options"});
  f.add("training_covariance", &Posterior::training_covariance);
  f.add("latent_covariance", &Posterior::latent_covariance, {"x_test"});
  f.add("operator_size", &Operator::size);
  f.add("operator_device", &Operator::device);
  f.add("operator_precision", &Operator::precision);
  f.add("operator_is_iterative", &Operator::is_iterative);
  f.add("operator_multiply", &Operator::multiply, {"v"});
  f.add("operator_diagonal", &Operator::diagonal);
  f.add("operator_to_dense", &Operator::to_dense);
  f.add("operator_solve", &Operator::solve, {"b", "progress"});
  f.add("operator_inverse", &Operator::inverse);
  f.add("operator_bordered", &Operator::bordered, {"cross", "corner"});
  f.add("operator_log_determinant", &Operator::log_determinant, {"progress"});
  f.add("operator_root_multiply", &Operator::root_multiply, {"z", "progress"});
  f.add("operator_root_size", &Operator::root_size);
  f.add("operator_sample", &Operator::sample, {"count", "seed", "progress"});
  f.add("operator_parameters", &Operator::parameters);
  f.add("operator_with_parameters", &Operator::with_parameters, {"values"});
  f.add("operator_with_options", &Operator::with_options, {"options"});
  f.add("operator_gradient", &Operator::gradient, {"u", "v"});
}

}  // namespace krig::python
