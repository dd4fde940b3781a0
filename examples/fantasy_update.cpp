// A fantasy update and its gradient, beside a refit and finite differences.

#include "example.hpp"

int main(int count, char** words) {
  return example::run(count, words, [](const example::Flags& flags) {
    const auto truth = [](const krig::Vector& x) { return krig::Vector((6.283 * x.array()).sin()); };
    const krig::Vector x = krig::Vector::LinSpaced(5, 0, 0.4);
    const krig::Vector x_new = krig::Vector::LinSpaced(2, 0.6, 0.9);
    const krig::Vector x_test = krig::Vector::LinSpaced(51, 0, 1);
    const krig::ExactGP gp(krig::rbf({.lengthscale = 0.2}), krig::GaussianLikelihood(0.01));
    const krig::Posterior posterior = gp.condition(x, truth(x), flags.options());

    // Three guesses at what the two new points would show, a guess to a column.
    const krig::Matrix y_samples{{-0.6, -0.3, -0.9}, {-0.6, 0.1, -1.0}};
    const krig::Fantasy fantasy = posterior.fantasize(x_new, y_samples);
    const krig::FantasyPrediction f = fantasy.predict(x_test);  // f.mean: 51 × 3, f.variance: 51
    // How the sum of all those means moves with the new points. With equal weights, cuBLAS's GER fails.
    const krig::FantasyGradient g =
        fantasy.gradient(x_test, krig::Matrix::Ones(51, 3), krig::Vector::Zero(51));

    const auto refitted_sum = [&](double shift) {
      krig::Vector all_x(7);
      krig::Vector all_y(7);
      all_x << x, x_new(0) + shift, x_new(1);
      double sum = 0;
      for (const auto& sample : y_samples.colwise()) {
        all_y << truth(x), sample;
        sum += gp.condition(all_x, all_y, flags.options()).predict_mean(x_test).sum();
      }
      return sum;
    };
    const double slope = (refitted_sum(1e-6) - refitted_sum(-1e-6)) / 2e-6;
    std::cout.precision(9);
    std::cout << "On " << posterior.summary().device.to_string() << "\nSum of means: fantasy " << f.mean.sum()
              << ", refit " << refitted_sum(0) << "\nIts slope:    fantasy " << g.x_new(0, 0) << ", refits "
              << slope << '\n';
    return std::abs(f.mean.sum() - refitted_sum(0)) < 1e-9 && std::abs(g.x_new(0, 0) - slope) < 1e-4;
  });
}
