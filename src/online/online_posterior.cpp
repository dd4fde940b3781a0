#include "krig/online_posterior.hpp"

#include <fmt/core.h>

#include "core/memory_error.hpp"
#include "online/cholesky_stream.hpp"
#include "online/series_stream.hpp"
#include "posterior/composite.hpp"

namespace krig {

using detail::CholeskyStream;
using detail::guarded;
using detail::Stream;

namespace {

bool is_series(const Posterior& posterior) { return detail::state_of(posterior).method->traits().is_filter; }
bool can_stream(const Posterior& posterior) {
  return is_series(posterior) || CholeskyStream::factor_of(posterior) != nullptr;
}

std::unique_ptr<Stream> stream_from(const Posterior& start, Index window) {
  if (is_series(start)) return std::make_unique<detail::SeriesStream>(start, window);
  return std::make_unique<CholeskyStream>(start, window);
}

// `start` by a filter or by Cholesky, on no more than a window of its latest rows.
Posterior streamable(const Posterior& start, Index window) {
  if (window < 0) throw InvalidArgument(fmt::format("window must be at least 0, but is {}", window));
  require_plain(detail::state_of(start), "stream");
  if (!detail::state_of(start).method->traits().is_exact) {
    throw Unsupported("OnlinePosterior needs exact inference, not " + to_string(start.summary().method));
  }
  const detail::PosteriorState& state = detail::state_of(start);
  const Index rows = window > 0 ? std::min(window, start.x().rows()) : start.x().rows();
  if (rows == start.x().rows() && can_stream(start)) return start;
  Options options = state.problem->options;
  options.solver = is_series(start) ? Solver::state_space : Solver::cholesky;
  const GP gp = start.likelihood().is_per_row()
                    ? detail::with_row_noise(start.model(), state.problem->noise.tail(rows))
                    : start.model();
  Posterior fresh = detail::condition_on(state.methods.table(), gp, start.x().bottomRows(rows),
                                         start.y().tail(rows), options, state.provenance);
  if (!can_stream(fresh)) throw Unsupported("OnlinePosterior needs a Cholesky factor");
  return fresh;
}

// Null where the stream changed in place, and otherwise the one that takes its place.
std::unique_ptr<Stream> after_adding(Stream& stream, const MatrixRef& x_new, const MatrixRef& y_new,
                                     const MatrixRef* noise_new) {
  return guarded([&]() -> std::unique_ptr<Stream> {
    check_new_rows(stream.model(), x_new, y_new, noise_new);
    if (x_new.rows() == 0 || stream.add(x_new, y_new, noise_new)) return nullptr;
    return stream_from(stream.conditioned_with(x_new, y_new, noise_new), stream.window());
  });
}

}  // namespace

OnlinePosterior::OnlinePosterior(const Posterior& start, Index window)
    : stream_(guarded([&] { return stream_from(streamable(start, window), window); })) {}
OnlinePosterior::OnlinePosterior(OnlinePosterior&&) noexcept = default;
OnlinePosterior& OnlinePosterior::operator=(OnlinePosterior&&) noexcept = default;
OnlinePosterior::~OnlinePosterior() = default;

Stream& OnlinePosterior::stream() const {
  if (!stream_) throw InvalidArgument("this OnlinePosterior was moved from");
  return *stream_;
}

void OnlinePosterior::add(const MatrixRef& x_new, const MatrixRef& y_new) {
  if (auto fresh = after_adding(stream(), x_new, y_new, nullptr)) stream_ = std::move(fresh);
}

void OnlinePosterior::add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef& noise_new) {
  if (auto fresh = after_adding(stream(), x_new, y_new, &noise_new)) stream_ = std::move(fresh);
}

void OnlinePosterior::remove(Index row) {
  if (row < 0 || row >= rows())
    throw InvalidArgument(fmt::format("row must be from 0 to {}, but is {}", rows() - 1, row));
  if (rows() == 1) throw InvalidArgument("the last row cannot be removed");
  guarded([&] {
    if (!stream_->remove(row)) stream_ = stream_from(stream_->conditioned_without(row), stream_->window());
  });
}

Summary OnlinePosterior::refit(const FitOptions& fit_options, const ProgressCallback& progress) {
  return guarded([&] {
    if (fit_options.hyperparameter_samples > 0) throw Unsupported("a stream has no hyperparameter samples");
    const Posterior now = snapshot();
    Options options = stream_->options();
    options.progress = progress;
    const Fit fit = now.model().fit(now.x(), now.y(), options, fit_options);
    stream_ = stream_from(fit.posterior.with_columns(now.columns()), stream_->window());
    return fit.summary;
  });
}

Prediction OnlinePosterior::predict(const MatrixRef& x_test) const {
  return guarded([&] {
    stream().model().check_points("x_test", x_test);
    return stream_->predict(x_test);
  });
}

Prediction OnlinePosterior::predict_noisy(const MatrixRef& x_test) const {
  Prediction result = predict(x_test);
  guarded([&] { result.variance += stream_->noise_at(x_test); });
  return result;
}

double OnlinePosterior::log_marginal_likelihood() const {
  return guarded([&] { return detail::checked_result(stream().log_evidence()); });
}

Index OnlinePosterior::rows() const { return stream().rows(); }
const Summary& OnlinePosterior::summary() const { return stream().summary(); }
Posterior OnlinePosterior::snapshot() const {
  return guarded([&] { return stream().snapshot(); });
}

}  // namespace krig
