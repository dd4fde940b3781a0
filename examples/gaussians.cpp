// Moves a cloud of points until it has the moments of a posterior, by descending the Wasserstein distance.

#include "example.hpp"

namespace {

bool match_moments(const example::Flags& flags) {
  const krig::Options options = flags.options();
  const krig::Vector x = krig::Vector::LinSpaced(6, 0, 5);
  const krig::Vector y = x.array().sin();
  const krig::Vector x_test = krig::Vector::LinSpaced(4, 0.5, 7);
  const krig::Posterior posterior =
      krig::ExactGP(krig::rbf({.lengthscale = 1}), krig::GaussianLikelihood(0.01)).condition(x, y, options);

  const krig::Gaussian target = posterior.predict_joint(x_test);
  const krig::Gaussian standard(krig::Vector::Zero(4), krig::Matrix::Identity(4, 4), options);
  krig::Matrix cloud = standard.sample(10, /*seed=*/1);  // 4 x 10, a sample to a column
  for (int step = 0; step < 20; ++step) {
    const krig::GaussianLoss loss =
        krig::wasserstein2_loss(krig::Gaussian::from_samples(cloud, options), target);
    cloud -= 2.5 * krig::gradient_by_samples(cloud, loss, options);
  }
  const double divergence = krig::kl_divergence(krig::Gaussian::from_samples(cloud, options), target);

  std::cout << "KL divergence from the target: " << krig::kl_divergence(standard, target) << " at first, and "
            << divergence << " after 20 steps\n";
  return divergence < 1e-6;
}

}  // namespace

int main(int count, char** words) { return example::run(count, words, match_moments); }
