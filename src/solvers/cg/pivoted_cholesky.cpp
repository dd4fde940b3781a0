#include "solvers/cg/pivoted_cholesky.hpp"

#include <numeric>

#include "backend/matrices.hpp"
#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "core/random.hpp"

namespace krig::detail {
namespace {

constexpr Size kPivotBlock = 256;
// Added to each pivot as a share of its prior variance, so that rounding cannot make U Uᵀ exceed K.
constexpr double kPivotNugget = 1e-12;
// A drawn row is dropped if those before it in its block leave less than this share of its remainder.
constexpr double kLeastNovelty = 0.25;

class PivotedFactoriser {
 public:
  PivotedFactoriser(const KernelOperator& kernel, const Vector& prior, const RowSplit& rows, Size rank)
      : kernel_(kernel.kernel()),
        backend_(kernel.backend()),
        features_(rows.share_of(kernel.features())),
        prior_(prior),
        rows_(rows),
        host_features_(rows.total(), features_.cols),
        remainder_(uploaded(backend_, Real::f64, rows.share_of(view_of(prior)))),
        result_{DeviceMatrix(backend_, Real::f64, rows.count(), rank), {}, prior} {
    download(backend_, {{kernel.features(), view_of(host_features_)}});
  }

  PivotedCholesky& result() { return result_; }
  Size rank() const { return std::ssize(result_.pivots); }

  // Takes the candidates that are novel enough, or all of them.
  void add(const std::vector<Size>& candidates, bool takes_all) {
    Matrix points = host_features_(candidates, Eigen::all);
    Matrix known = factor_rows(candidates);
    Matrix root = remaining_block(points, known);
    const std::vector<Size> kept = factorise_block(candidates, takes_all, root);
    points = Matrix(points(kept, Eigen::all));
    known = Matrix(known(kept, Eigen::all));
    root = Matrix(root(kept, kept));
    add_columns(uploaded_doubles(backend_, points), uploaded_doubles(backend_, known),
                uploaded_doubles(backend_, root));
    for (const Size index : kept) result_.pivots.push_back(candidates[index]);
    result_.remainder = rows_.gather_to_host(remainder_).cwiseMax(0);
  }

 private:
  Matrix factor_rows(const std::vector<Size>& indices) const {
    Matrix host(std::ssize(indices), rank());
    const DeviceMatrix rows = filled(backend_, Real::f64, host.rows(), rank(), 0);
    for (Size i = 0; i < rows.rows && rank() > 0; ++i) {
      const Size row = indices[i] - rows_.first();
      if (row >= 0 && row < rows_.count())
        copy(backend_, result_.factor().row_range(row, 1), rows.row_range(i, 1));
    }
    download(backend_, {{rows, view_of(host)}});
    rows_.sum(host);
    return host;
  }

  // K − U Uᵀ among the candidates. Processes must choose alike, however their devices round.
  Matrix remaining_block(const Matrix& points, const Matrix& known) const {
    const DeviceMatrix features = uploaded_doubles(backend_, points);
    const DeviceMatrix factor = uploaded_doubles(backend_, known);
    const DeviceMatrix block = kernel_.matrix(features, features);
    backend_.gemm(-1, factor, factor.t(), 1, block);
    Matrix host = downloaded(backend_, block);
    rows_.agree(span_of(host));
    return host;
  }

  // block ← its Cholesky factor in the rows and columns that are kept, which it returns.
  std::vector<Size> factorise_block(const std::vector<Size>& candidates, bool takes_all,
                                    Matrix& block) const {
    const Size count = block.rows();
    const Vector before = block.diagonal();
    std::vector<Size> kept;
    for (Size j = 0; j < count && rank() + std::ssize(kept) < result_.storage.cols; ++j) {
      if (!takes_all && !kept.empty() && !(block(j, j) > kLeastNovelty * before(j))) continue;
      const double pivot = std::max(block(j, j), 0.0) + kPivotNugget * prior_(candidates[j]);
      const double root = pivot > 0 ? std::sqrt(pivot) : 1;
      block.col(j).head(j).setZero();
      block.col(j).tail(count - j) /= root;
      block(j, j) = root;
      for (Size k = j + 1; k < count; ++k)
        block.col(k).tail(count - k) -= block(k, j) * block.col(j).tail(count - k);
      kept.push_back(j);
    }
    return kept;
  }

  // The new columns are (K(X, pivots) − U knownᵀ) root⁻ᵀ.
  void add_columns(const View& points, const View& known, const View& root) const {
    const Size chunk = tuning_of(backend_).pivot_chunk_rows;
    for (Size first = 0; first < rows_.count(); first += chunk) {
      const Size count = std::min(chunk, rows_.count() - first);
      const DeviceMatrix panel = kernel_.matrix(points, features_.row_range(first, count));
      backend_.gemm(-1, known, result_.factor().row_range(first, count).t(), 1, panel);
      backend_.solve_triangular(root, panel);
      backend_.column_dots(-1, panel, panel, 1, remainder_.row_range(first, count));
      copy(backend_, panel.t(), result_.storage.block(first, rank(), count, points.rows));
    }
  }

  const DeviceKernel& kernel_;
  Backend& backend_;
  View features_;
  const Vector& prior_;
  const RowSplit& rows_;
  Matrix host_features_;
  DeviceMatrix remainder_;
  PivotedCholesky result_;
};

// `count` rows, with replacement, from the running sum of their weights.
std::vector<Size> draw_rows(const Vector& cumulative, Size count, Random& random) {
  std::vector<Size> rows(count);
  const double* begin = cumulative.data();
  const double* last = begin + cumulative.size() - 1;
  for (Size& row : rows) row = std::upper_bound(begin, last, random.uniform() * *last) - begin;
  return rows;
}

}  // namespace

PivotedCholesky pivoted_cholesky(const KernelOperator& kernel, const Vector& prior, const Vector& noise,
                                 const RowSplit& rows, const PivotSettings& settings) {
  const bool is_given = !settings.pivots.empty();
  const Size rank = is_given ? std::ssize(settings.pivots) : settings.rank;
  PivotedFactoriser factoriser(kernel, prior, rows, rank);
  Random random(settings.seed);
  while (factoriser.rank() < rank) {
    const Size done = factoriser.rank();
    Vector weights =
        (factoriser.result().remainder - 8 * kPivotNugget * prior).cwiseMax(0).cwiseQuotient(noise);
    std::partial_sum(weights.begin(), weights.end(), weights.begin());
    const double total = weights(weights.size() - 1);
    const double share = static_cast<double>(done) / static_cast<double>(rank);
    report(settings.progress, {"building the preconditioner", done, share * share, total});
    if (is_given) {
      const auto next = settings.pivots.begin() + done;
      factoriser.add({next, next + std::min(kPivotBlock, rank - done)}, true);
    } else if (total > settings.enough) {
      // Small blocks come first, since a smooth kernel may need few pivots.
      const Size count = std::min({kPivotBlock, 2 * (rank - done), 32 + done});
      factoriser.add(draw_rows(weights, count, random), false);
    } else {
      break;
    }
  }
  return std::move(factoriser.result());
}

}  // namespace krig::detail
