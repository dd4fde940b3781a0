// Test devices: cpu

#include <iostream>
#include <krig/krig.hpp>

int main() {
  const krig::Vector x = krig::Vector::LinSpaced(40, 0, 6);  // Rows are points
  const krig::Vector y = x.array().sin();
  const krig::Fit fit = krig::ExactGP().fit(x, y);  // Learns the kernel, the mean and the noise

  const krig::Matrix x_new{{6.5}};
  const krig::Posterior more = fit.posterior.update(x_new, krig::Matrix{{0.215}});  // No refit
  const krig::Prediction p = more.predict(krig::Matrix{{6.25}});
  std::cout << p.mean(0) << " +- " << 2 * std::sqrt(p.variance(0)) << '\n';
}
