#include "methods/vecchia/sets.hpp"

#include "backend/select.hpp"
#include "core/progress.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {
namespace {

bool is_host(const Backend& backend) { return backend.device().kind() == Device::Kind::cpu; }

}  // namespace

Matrix set_rows(const LoweredKernel& kernel, const MatrixRef& x, const MatrixRef& noise,
                const MatrixRef& targets) {
  Matrix rows(x.rows(), kernel.feature_count() + 1 + targets.cols());
  kernel.embed(view_of(x), Real::f64, view_of(rows));
  rows.col(kernel.feature_count()) = noise.col(0);
  rows.rightCols(targets.cols()) = targets;
  return rows;
}

Matrix gathered_rows(const Matrix& rows, std::span<const RowNumber> places, Size more) {
  Matrix result(std::ssize(places) + more, rows.cols());
  for (Index j = 0; j < rows.cols(); ++j) {
    for (Index i = 0; i < std::ssize(places); ++i) result(i, j) = rows(places[i], j);
  }
  return result;
}

NeighbourSets::NeighbourSets(Size size, Size count, int threads,
                             const std::function<void(Size, Nearest&)>& search)
    : size_(size), members_(round_up(size * count, 2), -1) {
  constexpr Size kPointsInJob = 256;
  cpu_backend(threads).for_each(ceil_div(count, kPointsInJob), [&](Size job) {
    note_progress("finding neighbours", job * kPointsInJob, count);
    Nearest nearest(size);
    for (Size i = job * kPointsInJob; i < std::min(count, (job + 1) * kPointsInJob); ++i) {
      nearest.clear();
      search(i, nearest);
      std::ranges::transform(nearest.found(), members_.begin() + i * size, &Nearest::Entry::place);
    }
  });
}

std::span<const RowNumber> NeighbourSets::of(Size point) const {
  std::span all(members_.data() + point * size_, size_);
  while (!all.empty() && all.back() < 0) all = all.first(all.size() - 1);
  return all;
}

const RowNumber* NeighbourSets::on(Backend& backend) const {
  if (is_host(backend)) return members_.data();
  if (uploaded_.empty()) {
    uploaded_ =
        uploaded(backend, Real::f64,
                 host_view(reinterpret_cast<const double*>(members_.data()), std::ssize(members_) / 2));
  }
  return uploaded_.as<RowNumber>();
}

DenseSet::DenseSet(const DeviceKernel& host, Matrix rows, Size members)
    : host_(host), rows_(std::move(rows)), members_(members), matrix_(rows_.rows(), rows_.rows()) {
  host.fill_lower(features(), view_of(rows_).col_range(host.feature_count(), 1), view_of(matrix_));
  failed_ = members > 0 && try_cholesky(host.backend(), factor()).failed();
}

SetSolver::SetSolver(const Problem& problem, Matrix pool)
    : problem_(problem),
      host_(cpu_backend(1), Real::f64, problem.kernel().lowered()),
      pool_(std::move(pool)) {
  if (!is_host(problem.backend())) uploaded_pool_ = uploaded(problem.backend(), Real::f64, view_of(pool_));
}

bool SetSolver::is_fused(const LoweredKernel& kernel, Size neighbours, Size targets) {
  return DeviceKernel::can_condition_sets(kernel) && neighbours + 1 + targets <= kMostSetRows;
}

Size SetSolver::chunk_size(Size neighbours) const {
  return std::max<Size>(tuning_of(problem_.backend()).chunk_entries / 4 / (neighbours + 1), 1);
}

SetSolver::Solution SetSolver::solve(const MatrixRef& points, const NeighbourSets& sets, Size first,
                                     Wanted wanted) const {
  const Size count = points.rows();
  Solution out{Matrix(count, 1 + targets()), {}, {}, {}};
  if (wanted == Wanted::weights || wanted == Wanted::row_gradients) out.weights.setZero(sets.size(), count);
  if (wanted == Wanted::row_gradients) out.adjoints.setZero(sets.size() + 1, count);
  if (wanted == Wanted::gradient || wanted == Wanted::row_gradients)
    out.sums.setZero(host_.lowered().sum_count() + 2);
  if (count == 0) return out;
  if (is_fused(host_.lowered(), sets.size(), targets())) {
    solve_fused(points, sets, first, out);
    return out;
  }
  constexpr Size kMostJobs = 64;
  const Size each = ceil_div(count, kMostJobs);
  Matrix sums = Matrix::Zero(out.sums.size(), ceil_div(count, each));
  cpu_backend(problem_.options.threads).for_each(sums.cols(), [&](Size job) {
    for (Size i = job * each; i < std::min(count, (job + 1) * each); ++i) {
      heartbeat();
      solve_one(points, i, sets.of(first + i), out, view_of(sums).col_range(job, 1));
    }
  });
  out.sums = sums.rowwise().sum();
  return out;
}

void SetSolver::solve_fused(const MatrixRef& points, const NeighbourSets& sets, Size first,
                            Solution& out) const {
  Backend& backend = problem_.backend();
  ConditioningSets job{view_of(pool_),
                       view_of(points),
                       sets.on(backend) + first * sets.size(),
                       sets.size(),
                       pivot_tolerance(Real::f64, sets.size() + 1),
                       view_of(out.results),
                       view_of(out.weights),
                       view_of(out.sums),
                       view_of(out.adjoints)};
  if (is_host(backend)) return problem_.kernel().condition_sets(job);
  const DeviceMatrix own_points = uploaded(backend, Real::f64, job.points);
  job.pool = uploaded_pool_;
  job.points = own_points;
  std::vector<DeviceMatrix> storage;
  std::vector<Transfer> transfers;
  for (View* result : {&job.results, &job.weights, &job.sums, &job.adjoints}) {
    transfers.push_back({storage.emplace_back(backend, Real::f64, result->rows, result->cols), *result});
    *result = transfers.back().device;
  }
  set(backend, job.sums, 0);
  problem_.kernel().condition_sets(job);
  backend.download(transfers);
}

void SetSolver::solve_one(const MatrixRef& points, Size point, std::span<const RowNumber> members,
                          Solution& out, const View& sums) const {
  const Index m = std::ssize(members);
  Matrix rows = gathered_rows(pool_, members, 1);
  rows.row(m) = points.row(point);
  const DenseSet set(host_, std::move(rows), m);

  // L⁻¹[k, T], whose products with L⁻¹k give d and e
  Matrix solved(m, 1 + targets());
  solved.col(0) = set.matrix().row(m).head(m).transpose();
  solved.rightCols(targets()) = set.rows().topRightCorner(m, targets());
  set.whiten(solved);
  Vector result(1 + targets());
  result(0) = set.matrix()(m, m);
  result.tail(targets()) = points.row(point).tail(targets()).transpose();
  for (Index c = 0; c < result.size(); ++c) result(c) -= solved.col(c).dot(solved.col(0));
  if (result(0) < pivot_tolerance(Real::f64, m + 1) * set.matrix()(m, m)) result(0) = 0;
  if (set.failed()) result(0) = std::numeric_limits<double>::quiet_NaN();
  out.results.row(point) = result.transpose();
  if (out.weights.size() == 0 && sums.empty()) return;

  set.unwhiten(solved);
  if (out.weights.size() > 0) out.weights.col(point).head(m) = solved.col(0);
  if (sums.empty()) return;
  const Vector shares = result.tail(targets()) / result(0);
  Vector u = Vector::Ones(m + 1);
  u.head(m) = -solved.col(0);
  Vector v = 0.5 * (shares.squaredNorm() - 1 / result(0)) * u;
  for (Index c = 0; c < targets(); ++c) v.head(m) += shares(c) * solved.col(1 + c);
  host_.contract_parameters(set.features(), set.features(), {.u = view_of(u), .v = view_of(v)}, Pairs::all,
                            sums.row_range(0, sums.rows - 2));
  sums.as<double>()[sums.rows - 2] += u.dot(v);
  sums.as<double>()[sums.rows - 1] += shares(0) * u.sum();
  if (out.adjoints.size() == 0) return;
  out.adjoints.col(point).head(m) = v.head(m);
  out.adjoints(out.adjoints.rows() - 1, point) = v(m);
}

}  // namespace krig::detail
