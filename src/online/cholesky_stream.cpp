#include "online/cholesky_stream.hpp"

#include "posterior/predictions.hpp"
#include "solvers/cholesky/conditioning.hpp"

namespace krig::detail {
namespace {

Size capacity_for(Size rows, Size window) {
  const Size roomy = rows + std::clamp<Size>(rows / 2, 64, 1024);
  return window > 0 ? std::min(roomy, window) : roomy;
}

}  // namespace

CholeskyStream::CholeskyStream(const Posterior& start, Size window)
    : Stream(start, window),
      method_(state_of(start).method),
      current_(model_, capacity_for(rows(), window)),
      spare_(model_, 0) {
  const Problem& problem = *state_of(start).problem;
  copy_rows(*factor_of(start), problem.features, uploaded_targets(model_, problem.x, problem.residual),
            state_of(start).latent->whitened_targets(), current_);
  posteriors_[active_].emplace(model_, current_.factor, current_.features.row_range(0, rows()),
                               current_.whitened.row_range(0, rows()));
}

const CholeskyFactor* CholeskyStream::factor_of(const Posterior& posterior) {
  const FactorisedCovariance* factorisation = state_of(posterior).latent->factorisation();
  return factorisation != nullptr ? factorisation->cholesky() : nullptr;
}

CholeskyStream::Buffers::Buffers(const BoundModel& model, Size capacity)
    : features(model.backend(), model.real(), capacity, model.kernel->feature_count()),
      factor(model.backend(), model.real(), capacity),
      targets(model.backend(), model.real(), capacity, 1 + model.mean.basis_size()),
      whitened(model.backend(), model.real(), capacity, targets.cols) {}

CholeskyStream::Buffers& CholeskyStream::spare_buffers(Size capacity) {
  if (spare_.capacity() < capacity) {
    spare_ = Buffers(model_, 0);
    spare_ = Buffers(model_, capacity);
  }
  return spare_;
}

void CholeskyStream::copy_rows(const CholeskyFactor& factor, const View& features, const View& targets,
                               const View& whitened, Buffers& to) const {
  const Size n = factor.rows();
  factor.copy_into(to.factor);
  copy(model_.backend(), features.row_range(0, n), to.features.row_range(0, n));
  copy(model_.backend(), targets.row_range(0, n), to.targets.row_range(0, n));
  copy(model_.backend(), whitened.row_range(0, n), to.whitened.row_range(0, n));
}

void CholeskyStream::copy_without(const Buffers& from, Size row, Buffers& to) const {
  Backend& backend = model_.backend();
  const Size left = from.factor.rows() - 1;
  const auto skip_row = [&](const View& source, const View& target) {
    copy(backend, source.row_range(0, row), target.row_range(0, row));
    copy(backend, source.row_range(row + 1, left - row), target.row_range(row, left - row));
  };
  skip_row(from.features, to.features);
  skip_row(from.targets, to.targets);
  from.factor.remove_row(row, to.factor);
  copy(backend, to.targets.row_range(0, left), to.whitened.row_range(0, left));
  backend.solve_triangular(to.factor.lower(), to.whitened.row_range(0, left));
}

// Buffers that hold all but the first `dropped` rows, with room for `added` more.
CholeskyStream::Buffers& CholeskyStream::buffers_for(Size dropped, Size added) {
  const Size needed = rows() - dropped + added;
  if (dropped == 0 && needed <= current_.capacity()) return current_;
  Buffers& result =
      spare_buffers(needed <= current_.capacity() ? current_.capacity() : capacity_for(needed, window_));
  if (dropped == 0) {
    copy_rows(current_.factor, current_.features, current_.targets, current_.whitened, result);
    return result;
  }
  copy_without(current_, 0, result);
  Buffers other(model_, dropped > 1 ? result.capacity() : 0);
  for (Size done = 1; done < dropped; ++done) {
    copy_without(result, 0, other);
    std::swap(result, other);
  }
  return result;
}

bool CholeskyStream::commit(Buffers& buffers, const BorderedRows* added) {
  const Size rows = buffers.factor.rows() + (added != nullptr ? added->border.root.rows : 0);
  try {
    // The swap below moves the factor to current_, and leaves the arrays where they are.
    posteriors_[1 - active_].emplace(model_, current_.factor, buffers.features.row_range(0, rows),
                                     buffers.whitened.row_range(0, rows));
  } catch (const NotPositiveDefinite&) {
    return false;
  }
  if (added != nullptr) added->accept_into(buffers.factor);
  posteriors_[active_].reset();
  active_ = 1 - active_;
  if (&buffers != &current_) std::swap(buffers, current_);
  if (spare_.capacity() < current_.capacity()) spare_ = Buffers(model_, 0);
  summary_.rows = rows;
  return true;
}

void CholeskyStream::erase_data(Size first, Size count, Size rows) {
  for (Index column = 0; count > 0 && column < data_.cols(); ++column) {
    double* values = data_.col(column).data();
    std::copy(values + first + count, values + rows, values + first);
  }
  removals_ += count;
}

bool CholeskyStream::add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new) {
  const Size before = rows();
  const Size q = x_new.rows();
  const Size dropped = window_ > 0 ? std::max<Size>(before + q - window_, 0) : 0;
  const Size kept = before - dropped;
  // Where it costs digits, the centre is chosen again each time that a window's worth of rows has passed.
  const bool needs_centre = model_.mean.basis_size() > 0 || model_.feature_range > 1e4;
  const bool is_stale = (needs_centre && removals_ + dropped + 1 >= before && removals_ > 0) ||
                        model_.mean.dropped_monomials() > 0;
  if (kept < 1 || dropped > 2 + before / 64 || is_stale || model_.must_rebind_for(x_new)) return false;

  prepare_rows(x_new, y_new, noise_new);
  Buffers& buffers = buffers_for(dropped, q);
  if (data_.rows() < kept + q) data_.conservativeResize(buffers.capacity(), Eigen::NoChange);
  const View targets = buffers.targets.row_range(kept, q);
  upload_targets(model_, x_new, new_residual_, targets);
  model_.kernel->embed(view_of(x_new), buffers.features.row_range(kept, q));
  jittered_noise_ = new_noise_;
  model_.add_jitter(x_new, summary_.jitter, jittered_noise_);
  const std::optional<BorderedRows> added =
      border_rows(*model_.kernel, buffers.factor, buffers.features.row_range(0, kept + q),
                  buffers.whitened.row_range(0, kept + q), jittered_noise_, targets);
  if (!added || !commit(buffers, &*added)) return false;

  erase_data(0, dropped, before);
  store_rows(kept, x_new, y_new, noise_new != nullptr);
  warn_of_conditioning(added->conditioning, model_.real(), summary_);
  return true;
}

bool CholeskyStream::remove(Size row) {
  const Size before = rows();
  Buffers& buffers = spare_buffers(current_.capacity());
  copy_without(current_, row, buffers);
  if (!commit(buffers, nullptr)) return false;
  erase_data(row, 1, before);
  return true;
}

Prediction CholeskyStream::predict(const MatrixRef& x) const { return predict_marginals(latent(), x); }

Posterior CholeskyStream::snapshot() const {
  const Size d = model_.columns();
  const Vector noise = data_.col(d + 1).head(rows());
  const GP gp = has_row_noise_ ? with_row_noise(gp_, noise) : gp_;
  BoundModel model = model_;
  model.observations = ObservationModel(gp.likelihood(), model.layout());
  const auto problem = std::make_shared<const Problem>(std::move(model), data_.topLeftCorner(rows(), d),
                                                       data_.col(d).head(rows()), noise, options_);
  const auto latent = std::make_shared<const CholeskyPosterior>(
      *problem, std::make_unique<CholeskyFactor>(current_.factor.with_capacity(rows())),
      cloned(model_.backend(), current_.whitened.row_range(0, rows())));
  return posterior_of({gp, methods_, method_, problem, latent, summary_, provenance_});
}

}  // namespace krig::detail
