#include "acquisition/criterion.hpp"
#include "core/progress.hpp"
#include "core/random.hpp"
#include "core/statistics.hpp"

// With samples A and B, and A_k being A with B's column k: the first-order part of the variance is
// E f(B)(f(A_k) − f(A)), Saltelli's estimator, and the total part is ½ E (f(A_k) − f(A))², Jansen's.
krig::SobolIndices krig::sobol_indices(const Posterior& posterior, const Box& box, Index samples,
                                       std::uint64_t seed) {
  using namespace detail;
  check_count("samples", samples, 2);
  return guarded([&] {
    const Domain domain(model_of(posterior), posterior.x(), box);
    const Index d = domain.columns();
    const Matrix shares = sobol_uniform(2 * d, samples, seed);
    const auto sample = [&](Index half) -> Matrix {
      return Matrix::NullaryExpr(samples, d,
                                 [&](Index i, Index k) { return domain[k].sample(shares(half * d + k, i)); });
    };
    Matrix a = sample(0);
    Matrix b = sample(1);
    const Vector at_a = posterior.predict_mean(a);
    const Vector at_b = posterior.predict_mean(b);
    const Vector both = stacked(at_a, at_b);
    const double deviation = spread_of(both);
    SobolIndices indices{Vector::Zero(d), Vector::Zero(d)};
    for (Index k = 0; deviation > 0 && k < d; ++k) {
      note_progress("varying each input", k, d);
      a.col(k).swap(b.col(k));
      const Vector change = (posterior.predict_mean(a) - at_a) / deviation;
      a.col(k).swap(b.col(k));
      indices.first_order(k) =
          std::max(((at_b.array() - both.mean()) / deviation * change.array()).mean(), 0.0);
      indices.total(k) = change.cwiseAbs2().mean() / 2;
    }
    return indices;
  });
}
