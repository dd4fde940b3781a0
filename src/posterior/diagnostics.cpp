#include "krig/diagnostics.hpp"

#include <numeric>

#include "core/memory_error.hpp"
#include "core/progress.hpp"
#include "core/random.hpp"
#include "posterior/classification.hpp"
#include "posterior/observed.hpp"
#include "posterior/posterior_state.hpp"

namespace krig {

Score score(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test) {
  return detail::guarded([&] {
    if (detail::class_count(posterior.likelihood()) > 0)
      return detail::class_score(posterior, x_test, y_test);
    return detail::Observed(posterior, x_test, nullptr).score(y_test);
  });
}

Score score(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test,
            const MatrixRef& noise) {
  return detail::guarded([&] { return detail::Observed(posterior, x_test, &noise).score(y_test); });
}

Score score_leave_one_out(const Posterior& posterior) {
  return detail::guarded([&] { return detail::Observed::left_out(posterior).score(posterior.y()); });
}

Vector input_relevance(const Posterior& posterior) {
  return detail::guarded([&] {
    constexpr Index kProbes = 1024;
    const Matrix& x = posterior.x();
    detail::Random random(0);
    const auto any_row = [&] { return static_cast<Index>(random.bits() % x.rows()); };
    Matrix points(kProbes, x.cols());
    Matrix others(kProbes, x.cols());
    for (Index i = 0; i < kProbes; ++i) {
      points.row(i) = x.row(any_row());
      others.row(i) = x.row(any_row());
    }
    const Posterior latent = posterior.transformed();
    const auto predict = [&](const MatrixRef& at) {
      return latent.likelihood().is_multiclass() ? detail::state_of(latent).latent->class_means(at)
                                                 : Matrix(latent.predict_mean(at));
    };
    const Matrix before = predict(points);
    Vector change = Vector::Zero(x.cols());
    // As if from all the probes.
    const auto measure = [&](Index column, Index probes) {
      if (column == detail::state_of(posterior).problem->model.layout().index_column()) return;
      points.col(column).swap(others.col(column));
      change(column) =
          Matrix(predict(points.topRows(probes)) - before.topRows(probes)).reshaped().stableNorm() *
          std::sqrt(static_cast<double>(kProbes) / static_cast<double>(probes));
      points.col(column).swap(others.col(column));
    };
    // A prediction costs O(d), so many columns share a fixed number of them, and only the leaders get more.
    constexpr Index kColumnsInFull = 32;
    constexpr Index kLeaders = 8;
    const Index probes = std::clamp<Index>(kProbes * kColumnsInFull / x.cols(), 2, kProbes);
    for (Index column = 0; column < x.cols(); ++column) {
      detail::note_progress("measuring the inputs' relevance", column, x.cols());
      measure(column, probes);
    }
    if (probes < kProbes) {
      std::vector<Index> order(x.cols());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](Index a, Index b) { return change(a) > change(b); });
      for (const Index column : std::span(order).first(kLeaders)) measure(column, kProbes);
    }
    if (change.maxCoeff() <= 1e-13 * before.reshaped().stableNorm()) return Vector(Vector::Zero(x.cols()));
    return Vector((change / change.stableNorm()).array().square());
  });
}

}  // namespace krig
