#include "methods/vecchia/joint.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "backend/matrices.hpp"
#include "backend/select.hpp"
#include "core/progress.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {
namespace {

enum class Earlier { observed, latent };

// A few observed points are taken as listed, so that adding one changes no earlier prediction.
std::vector<RowNumber> joint_order(const Neighbourhoods& rows, const Matrix& coordinates, Earlier earlier) {
  constexpr Index kMostListed = 200;
  if (earlier == Earlier::observed && coordinates.cols() <= kMostListed) {
    std::vector<RowNumber> order(coordinates.cols());
    std::iota(order.begin(), order.end(), 0);
    return order;
  }
  const KdTree tree(coordinates);
  Vector distances(tree.size());
  const NeighbourSets unused(1, tree.size(), rows.problem().options.threads,
                             [&](Size place, Nearest& nearest) {
                               rows.tree().search(&tree.points()(0, place), kAllPoints, nearest);
                               distances(place) = nearest.found()[0].distance;
                             });
  return tree.maximin_order(std::move(distances));
}

// The test points as y = B y + what the training rows give + independent innovations. Points are numbered by
// their turn in the order.
class JointFactor {
 public:
  JointFactor(const Neighbourhoods& rows, const MatrixRef& x, Earlier earlier)
      : threads_(rows.problem().options.threads) {
    const Problem& problem = rows.problem();
    const Size n = problem.rows();
    const Size m = x.rows();
    if (n + m >= kAllPoints) throw InvalidArgument("there are too many points to predict jointly");
    order_ = joint_order(rows, rows.metric().coordinates(x), earlier);
    const Matrix ordered = gathered_rows(x, order_);
    noise_ = earlier == Earlier::observed ? problem.model.observations.noise(ordered) : Vector::Zero(m);
    noise_ = noise_.cwiseMax(jitter_ladder(Real::f64).front() * prior_variances_at(problem.model, ordered))
                 .cwiseMax(std::numeric_limits<double>::min());

    const KdTree tree(rows.metric().coordinates(ordered), static_cast<RowNumber>(n));
    by_place_ = tree.numbers();
    for (RowNumber& number : by_place_) number -= static_cast<RowNumber>(n);
    Matrix points = gathered_rows(rows.points_for(ordered, noise_), by_place_);
    Matrix pool(n + m, points.cols());
    pool.topRows(n) = rows.solver().pool();
    pool.bottomRows(m) = points;
    points.col(problem.kernel().feature_count()).setZero();
    const SetSolver solver(problem, std::move(pool));

    results_.resize(m, 1 + solver.targets());
    links_.resize(m);
    const Size size = rows.set_size(n + m - 1);
    const Size chunk = solver.chunk_size(size);
    for (Size first = 0; first < m; first += chunk) {
      const Size count = std::min(chunk, m - first);
      const NeighbourSets sets(size, count, threads_, [&](Size i, Nearest& nearest) {
        const double* query = &tree.points()(0, first + i);
        tree.search(query, tree.numbers()[first + i], nearest);
        rows.tree().search(query, kAllPoints, nearest);
      });
      note_progress("predicting", first, m);
      const SetSolver::Solution solution =
          solver.solve(points.middleRows(first, count), sets, 0, SetSolver::Wanted::weights);
      check_sets(solution.results, rows.jitter());
      for (Index i = 0; i < count; ++i) keep(by_place_[first + i], solution, i, sets.of(i), n);
    }
    propagate(results_.rightCols(solver.targets()));
  }

  // As LocalPredictions::results, where d is given the earlier points too.
  const Matrix& results() const { return results_; }

  // v ← (I − B)⁻¹v.
  void propagate(Eigen::Ref<Matrix> v) const {
    cpu_backend(threads_).for_each(v.cols(), [&](Size column) {
      double* own = &v(0, column);
      for (Index i = 0; i < v.rows(); ++i) {
        for (const Link& link : links_[i]) own[i] += link.weight * own[link.point];
      }
    });
  }

  // The latent variances without a trend's part: d, and each earlier innovation's variance times the square
  // of its entry of (I − B)⁻¹.
  Vector variances() const {
    constexpr Size kMostJobs = 16;
    const Size m = results_.rows();
    const Size each = round_up(ceil_div(m, kMostJobs), kGroup);
    Vector result = results_.col(0);
    cpu_backend(threads_).for_each(ceil_div(m, each), [&](Size job) {
      Sweep sweep{std::vector<Group>(m, Group::Zero()), std::vector<std::uint64_t>(ceil_div(m, kBits))};
      for (Size first = job * each; first < std::min(m, (job + 1) * each); first += kGroup) {
        note_progress("predicting variances", first, m);
        const std::span group(by_place_.data() + first, std::min(kGroup, m - first));
        const Group inherited = inherited_variances(group, sweep);
        for (Index k = 0; k < std::ssize(group); ++k) result(group[k]) += inherited(k);
      }
    });
    return result;
  }

  // The rows of v in the order of the caller's points.
  Matrix as_listed(const MatrixRef& v) const {
    Matrix result(v.rows(), v.cols());
    for (Index j = 0; j < v.cols(); ++j) {
      for (Index i = 0; i < v.rows(); ++i) result(order_[i], j) = v(i, j);
    }
    return result;
  }

 private:
  struct Link {
    RowNumber point;
    double weight;
  };
  // Close points inherit from the same earlier ones, so they are swept together.
  static constexpr Size kGroup = 8;
  static constexpr Size kBits = 64;
  using Group = Eigen::Array<double, kGroup, 1>;
  // Zeros between sweeps.
  struct Sweep {
    std::vector<Group> entries;
    std::vector<std::uint64_t> reached;
  };

  void keep(RowNumber point, const SetSolver::Solution& solution, Index i, std::span<const RowNumber> members,
            Size n) {
    results_.row(point) = solution.results.row(i);
    links_[point].reserve(std::ranges::count_if(members, [&](RowNumber place) { return place >= n; }));
    for (Index a = 0; a < std::ssize(members); ++a) {
      if (members[a] >= n) links_[point].push_back({by_place_[members[a] - n], solution.weights(a, i)});
    }
  }

  // Forms the group's rows of (I − B)⁻¹ − I, from the last column to the first.
  Group inherited_variances(std::span<const RowNumber> group, Sweep& sweep) const {
    // Entries fall off quickly with distance, and those below this are not followed further.
    constexpr double kNegligible = 1e-7;
    const auto hand_on = [&](Size point, const Group& entry) {
      for (const Link& link : links_[point]) {
        sweep.entries[link.point] += link.weight * entry;
        sweep.reached[link.point / kBits] |= std::uint64_t{1} << link.point % kBits;
      }
    };
    for (Index k = 0; k < std::ssize(group); ++k)
      hand_on(group[k], Group::NullaryExpr([&](Index j) { return j == k ? 1.0 : 0.0; }));
    Group sums = Group::Zero();
    for (Size word = std::ranges::max(group) / kBits; word >= 0; --word) {
      while (sweep.reached[word] != 0) {
        const int bit = std::bit_width(sweep.reached[word]) - 1;
        sweep.reached[word] ^= std::uint64_t{1} << bit;
        const Size point = word * kBits + bit;
        const Group entry = std::exchange(sweep.entries[point], Group::Zero());
        sums += entry.square() * (results_(point, 0) + noise_(point));
        if (entry.abs().maxCoeff() > kNegligible) hand_on(point, entry);
      }
    }
    return sums;
  }

  int threads_;
  std::vector<RowNumber> order_;     // The caller's row of each point
  std::vector<RowNumber> by_place_;  // The points, with close ones together
  Vector noise_;
  Matrix results_;
  std::vector<std::vector<Link>> links_;  // The rows of B
};

// [d + what is inherited, −mean, ρ], as listed.
Matrix marginal_results(const Neighbourhoods& rows, const MatrixRef& x, bool with_variances) {
  const JointFactor factor(rows, x, Earlier::observed);
  Matrix results = factor.results();
  if (with_variances) results.col(0) = factor.variances();
  return factor.as_listed(results);
}

// S z, as listed, where S Sᵀ is the covariance of the latent values without a trend's part.
Matrix correlated(const Neighbourhoods& rows, const MatrixRef& x, Matrix z) {
  const JointFactor factor(rows, x, Earlier::latent);
  z = factor.results().col(0).cwiseSqrt().asDiagonal() * z;
  factor.propagate(z);
  return factor.as_listed(z);
}

}  // namespace

void joint_marginals(const Neighbourhoods& rows, const MatrixRef& x, Vector& mean, Vector* variance) {
  Prediction moments = moments_of(marginal_results(rows, x, variance != nullptr));
  mean = std::move(moments.mean);
  if (variance != nullptr) *variance = std::move(moments.variance);
}

void joint_moments(const Neighbourhoods& rows, const MatrixRef& x, Vector& mean, Matrix& covariance) {
  const Index m = x.rows();
  const Matrix results = marginal_results(rows, x, true);
  mean = -results.col(1);
  Matrix root(m, m + results.cols() - 2);
  root.leftCols(m) = correlated(rows, x, Matrix::Identity(m, m));
  root.rightCols(root.cols() - m) = results.rightCols(root.cols() - m);
  const Vector squares = root.leftCols(m).rowwise().squaredNorm();
  const Vector scales = (squares.array() > 0).select(results.col(0).cwiseQuotient(squares).cwiseSqrt(), 0);
  root.leftCols(m) = scales.asDiagonal() * root.leftCols(m);
  Backend& backend = rows.problem().backend();
  const DeviceMatrix on_device = uploaded_doubles(backend, root);
  covariance = downloaded(backend, product(backend, on_device, on_device.t()));
  covariance.diagonal() = moments_of(results).variance;
}

Matrix simulate_jointly(const Neighbourhoods& rows, const MatrixRef& x, Index count, Random& random) {
  const Matrix results = marginal_results(rows, x, false);
  const Index coefficients = results.cols() - 2;
  const Matrix z = random.normal(x.rows() + coefficients, count);
  Matrix draws = correlated(rows, x, z.topRows(x.rows()));
  draws += results.rightCols(coefficients).lazyProduct(z.bottomRows(coefficients));
  draws.colwise() -= results.col(1);
  return draws;
}

}  // namespace krig::detail
