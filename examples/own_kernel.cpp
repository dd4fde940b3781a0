// A kernel of your own: one functor, which krig differentiates. It runs on the CPU; docs/custom-kernels.md
// shows the change that puts it on a GPU.
// Test devices: cpu

#include <krig/custom_kernel.hpp>

#include "example.hpp"

namespace {

// Gibbs's kernel in one input, with a lengthscale that grows or shrinks along it.
struct Gibbs {
  template <class T>
  KRIG_ANY_DEVICE T operator()(krig::Numbers<T> a, krig::Numbers<T> b, krig::Numbers<T> parameters) const {
    using std::exp, std::sqrt;
    const T at_a = parameters[0] * exp(parameters[1] * a[0]);
    const T at_b = parameters[0] * exp(parameters[1] * b[0]);
    const T squares = at_a * at_a + at_b * at_b;
    return sqrt(2 * at_a * at_b / squares) * exp(-(a[0] - b[0]) * (a[0] - b[0]) / squares);
  }
};

}  // namespace

int main(int count, char** words) {
  return example::run(count, words, [](const example::Flags& flags) {
    // A wave that quickens, with a little noise.
    const krig::Vector x = krig::Vector::LinSpaced(60, 0, 1);
    const krig::Vector y = (3 * x.array()).exp().sin() + 0.05 * (1e4 * x.array().square()).sin();

    const krig::Kernel gibbs = krig::custom_kernel<Gibbs>(
        "gibbs",
        {{.name = "lengthscale", .value = 0.3}, {.name = "growth", .value = 0.0, .positive = false}});
    const krig::Posterior own = krig::ExactGP(gibbs).fit(x, y, flags.options()).posterior;

    const krig::Posterior plain = krig::ExactGP(krig::rbf()).fit(x, y, flags.options()).posterior;
    for (const krig::Posterior& posterior : {own, plain}) {
      std::cout << "Log likelihood " << posterior.log_marginal_likelihood() << ": "
                << posterior.kernel().to_string() << '\n';
    }
    return own.log_marginal_likelihood() > plain.log_marginal_likelihood();
  });
}
