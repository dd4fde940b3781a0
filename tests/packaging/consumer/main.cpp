#include <cstdio>
#include <krig/krig.hpp>

// Results and exceptions cross the library's boundary, which is where other compiler flags would bite.
int main() {
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(40, 0, 6);
  const Eigen::VectorXd y = x.array().sin();
  const krig::Posterior posterior = krig::from_bytes(krig::to_bytes(krig::ExactGP().fit(x, y).posterior));

  const Eigen::VectorXd x_test = Eigen::VectorXd::LinSpaced(33, 0.5, 5.5);
  const double error = (posterior.predict(x_test).mean.array() - x_test.array().sin()).abs().maxCoeff();
  std::printf("krig %s fits a sine to %.1e\n", krig::version().c_str(), error);
  try {
    posterior.predict(Eigen::MatrixXd::Zero(2, 3));
  } catch (const krig::InvalidArgument&) {
    return error < 0.01 ? 0 : 1;
  }
  return 1;
}
