#include "online/stream.hpp"

namespace krig::detail {
namespace {

// [x, y, noise]
Matrix data_table(const MatrixRef& x, const MatrixRef& y, const MatrixRef& noise) {
  Matrix data(x.rows(), x.cols() + 2);
  data.leftCols(x.cols()) = x;
  data.col(x.cols()) = y;
  data.col(x.cols() + 1) = noise;
  return data;
}

Size capacity_for(Size rows, Size window) {
  const Size roomy = rows + std::clamp<Size>(rows / 2, 64, 1024);
  return window > 0 ? std::min(roomy, window) : roomy;
}

}  // namespace

Stream::Stream(const Posterior& start, Size window)
    : gp_(start.model()),
      model_(state_of(start).problem->model),
      options_(state_of(start).problem->options),
      summary_(start.summary()),
      provenance_(state_of(start).provenance),
      window_(window),
      has_row_noise_(gp_.likelihood().is_per_row()),
      current_(new_buffers(capacity_for(rows(), window))) {
  const Problem& problem = *state_of(start).problem;
  options_.solver = Solver::cholesky;
  data_ = data_table(problem.x, problem.y, problem.noise);
  const auto& source = static_cast<const CholeskyInference&>(*state_of(start).inference);
  mean_diagonal_ = source.trace() / static_cast<double>(rows());
  copy_rows(source.views(), uploaded_targets(model_, problem.x, problem.residual), current_);
  inferences_[active_].emplace(model_, current_.first(rows()));
}

Stream::Buffers Stream::new_buffers(Size capacity) const {
  Backend& backend = model_.backend();
  const Size columns = 1 + model_.mean.basis_size();
  return {{backend, model_.real(), capacity, model_.kernel->feature_count()},
          filled(backend, model_.real(), capacity, capacity, 0),
          {backend, model_.real(), capacity, columns},
          {backend, model_.real(), capacity, columns}};
}

Stream::Buffers& Stream::spare_buffers(Size capacity) {
  if (spare_.capacity() < capacity) {
    spare_ = {};
    spare_ = new_buffers(capacity);
  }
  return spare_;
}

void Stream::copy_rows(const FactorViews& from, const View& targets, const Buffers& to) const {
  const FactorViews views = to.first(targets.rows);
  copy(model_.backend(), from.features, views.features);
  copy(model_.backend(), from.factor, views.factor);
  copy(model_.backend(), from.whitened, views.whitened);
  copy(model_.backend(), targets, to.targets.row_range(0, targets.rows));
}

// Without row i, the block of L below it takes up that row's column v: L′L′ᵀ = L Lᵀ + v vᵀ.
void Stream::copy_without(const Buffers& from, Size rows, Size row, const Buffers& to) const {
  Backend& backend = model_.backend();
  const Size below = rows - row - 1;
  const auto skip_row = [&](const View& source, const View& target) {
    copy(backend, source.row_range(0, row), target.row_range(0, row));
    copy(backend, source.row_range(row + 1, below), target.row_range(row, below));
  };
  skip_row(from.features, to.features);
  skip_row(from.targets, to.targets);
  skip_row(from.factor.col_range(0, row), to.factor.col_range(0, row));
  const View block = from.factor.block(row + 1, row + 1, below, below);
  const View column = from.factor.block(row + 1, row, below, 1);
  const DeviceMatrix solved = cloned(backend, column);
  backend.solve_triangular(block, solved);
  backend.rank_one_update(block, column, solved, to.factor.block(row, row, below, below));
  const FactorViews views = to.first(rows - 1);
  copy(backend, to.targets.row_range(0, rows - 1), views.whitened);
  backend.solve_triangular(views.factor, views.whitened);
}

// Buffers that hold all but the first `dropped` rows, with room for `added` more.
Stream::Buffers& Stream::buffers_for(Size dropped, Size added) {
  const Size needed = rows() - dropped + added;
  if (dropped == 0 && needed <= current_.capacity()) return current_;
  Buffers& result =
      spare_buffers(needed <= current_.capacity() ? current_.capacity() : capacity_for(needed, window_));
  if (dropped == 0) {
    copy_rows(current_.first(rows()), current_.targets.row_range(0, rows()), result);
    return result;
  }
  copy_without(current_, rows(), 0, result);
  Buffers other = dropped > 1 ? new_buffers(result.capacity()) : Buffers();
  for (Size done = 1; done < dropped; ++done) {
    copy_without(result, rows() - done, 0, other);
    std::swap(result, other);
  }
  return result;
}

std::optional<Stream::Bordered> Stream::border(const Buffers& buffers, Size kept, const MatrixRef& x_new) {
  Backend& backend = model_.backend();
  const Size q = x_new.rows();
  const View targets = buffers.targets.row_range(kept, q);
  upload_targets(model_, x_new, new_residual_, targets);
  model_.kernel->embed(view_of(x_new), buffers.features.row_range(kept, q));
  const DeviceMatrix noise = uploaded(backend, model_.real(), view_of(new_noise_));
  if (summary_.jitter > 0) backend.combine(summary_.jitter, {}, {}, 1, noise);
  const auto clear_corner = [&] { set(backend, buffers.factor.block(kept, kept, q, q), 0); };
  try {
    const FactorViews all = buffers.first(kept + q);
    const Factorisation corner = border_factor(*model_.kernel, all, noise, targets);
    if (corner.failed()) {
      clear_corner();
      return std::nullopt;
    }
    const double trace = mean_diagonal_ * static_cast<double>(kept) + corner.trace();
    return Bordered{trace, conditioning_of(*model_.kernel, all, noise, trace / corner.smallest_pivot())};
  } catch (...) {
    clear_corner();
    throw;
  }
}

bool Stream::commit(Buffers& buffers, Size rows) {
  try {
    inferences_[1 - active_].emplace(model_, buffers.first(rows));
  } catch (const NotPositiveDefinite&) {
    return false;
  }
  inferences_[active_].reset();
  active_ = 1 - active_;
  if (&buffers != &current_) std::swap(buffers, current_);
  if (spare_.capacity() < current_.capacity()) spare_ = {};
  summary_.rows = rows;
  return true;
}

void Stream::erase_data(Size first, Size count, Size rows) {
  for (Index column = 0; count > 0 && column < data_.cols(); ++column) {
    double* values = data_.col(column).data();
    std::copy(values + first + count, values + rows, values + first);
  }
  removals_ += count;
}

bool Stream::add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new) {
  const Size before = rows();
  const Size q = x_new.rows();
  const Size dropped = window_ > 0 ? std::max<Size>(before + q - window_, 0) : 0;
  const Size kept = before - dropped;
  // Where it costs digits, the centre is chosen again each time that a window's worth of rows has passed.
  const bool needs_centre = model_.mean.basis_size() > 0 || model_.feature_range > 1e4;
  const bool is_stale = (needs_centre && removals_ + dropped + 1 >= before && removals_ > 0) ||
                        model_.mean.dropped_monomials() > 0;
  if (kept < 1 || dropped > 2 + before / 64 || is_stale || model_.must_rebind_for(x_new)) return false;

  new_noise_.resize(q);
  new_residual_.resize(q);
  if (noise_new != nullptr) {
    new_noise_ = *noise_new;
  } else {
    model_.observations.noise(x_new, new_noise_);
  }
  model_.mean.evaluate(x_new, new_residual_);
  new_residual_ = y_new.col(0) - new_residual_;
  Buffers& buffers = buffers_for(dropped, q);
  if (data_.rows() < kept + q) data_.conservativeResize(buffers.capacity(), Eigen::NoChange);
  const std::optional<Bordered> bordered = border(buffers, kept, x_new);
  if (!bordered || !commit(buffers, kept + q)) return false;

  erase_data(0, dropped, before);
  const Size d = model_.columns();
  data_.block(kept, 0, q, d) = x_new;
  data_.block(kept, d, q, 1) = y_new;
  data_.block(kept, d + 1, q, 1) = new_noise_;
  has_row_noise_ = has_row_noise_ || noise_new != nullptr;
  mean_diagonal_ = bordered->trace / static_cast<double>(rows());
  warn_of_conditioning(bordered->conditioning, model_.real(), summary_);
  return true;
}

bool Stream::remove(Size row) {
  const Size before = rows();
  Buffers& buffers = spare_buffers(current_.capacity());
  copy_without(current_, before, row, buffers);
  if (!commit(buffers, before - 1)) return false;
  erase_data(row, 1, before);
  return true;
}

Posterior Stream::conditioned_on(const Matrix& data, bool has_row_noise) const {
  const Size d = model_.columns();
  return condition_on(has_row_noise ? with_row_noise(gp_, data.col(d + 1)) : gp_, data.leftCols(d),
                      data.col(d), options_, provenance_);
}

Posterior Stream::conditioned_with(const MatrixRef& x_new, const MatrixRef& y_new,
                                   const MatrixRef* noise_new) const {
  const Vector noise = noise_new != nullptr ? Vector(*noise_new) : model_.observations.noise(x_new);
  const Matrix all = stacked(data_.topRows(rows()), data_table(x_new, y_new, noise));
  return conditioned_on(all.bottomRows(window_ > 0 ? std::min(window_, all.rows()) : all.rows()),
                        has_row_noise_ || noise_new != nullptr);
}

Posterior Stream::conditioned_without(Size row) const {
  return conditioned_on(stacked(data_.topRows(row), data_.middleRows(row + 1, rows() - row - 1)),
                        has_row_noise_);
}

Vector Stream::noise_at(const MatrixRef& x) const {
  if (!model_.observations.needs_row_noise()) return model_.observations.noise(x);
  return Vector::Constant(x.rows(), data_.col(model_.columns() + 1).head(rows()).mean());
}

Posterior Stream::snapshot() const {
  const Size d = model_.columns();
  const Vector noise = data_.col(d + 1).head(rows());
  const GP gp = has_row_noise_ ? with_row_noise(gp_, noise) : gp_;
  BoundModel model = model_;
  model.observations = ObservationModel(gp.likelihood(), model.layout());
  const auto problem = std::make_shared<const Problem>(std::move(model), data_.topLeftCorner(rows(), d),
                                                       data_.col(d).head(rows()), noise, options_);
  const FactorViews views = current_.first(rows());
  const auto inference = std::make_shared<const CholeskyInference>(
      *problem, cloned(model_.backend(), views.factor), cloned(model_.backend(), views.whitened),
      mean_diagonal_ * static_cast<double>(rows()), noise.minCoeff() + summary_.jitter);
  return posterior_of({gp, problem, inference, summary_, provenance_});
}

}  // namespace krig::detail
