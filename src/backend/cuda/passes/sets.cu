// Conditioning sets: one warp fills, factorises and differentiates a set in shared memory. Targets are
// further rows of its matrix.

#include "backend/cuda/passes/slopes.cuh"
#include "backend/cuda/pieces.hpp"

namespace krig::detail::cuda {
namespace {

// A block is one warp, so that as many sets are in flight as shared memory allows.
constexpr int kSetsPerProcessor = 32;

// Where row i starts in a lower triangle that is stored by rows. Successive rows start in different banks.
KRIG_HOST_DEVICE int triangle_start(int i) { return i * (i + 1) / 2; }

struct SetArrays {
  // The matrix, the inverse pivots, u, v, and the members' rows.
  KRIG_HOST_DEVICE int shared_count() const { return triangle_start(size + 1 + targets) + 4 * (size + 1); }

  Array<const double> pool;
  Array<const double> points;
  const std::int32_t* members;
  int size;
  int targets;
  double tolerance;
  Array<double> results;
  Array<double> weights;
  Array<double> adjoints;
};

// All the lanes of a warp make the same calls.
template <class Form>
class SetInWarp {
 public:
  KRIG_DEVICE SetInWarp(const Program& kernel, const SetArrays& sets, double* shared)
      : kernel_(kernel),
        sets_(sets),
        m_(sets.size),
        lane_(threadIdx.x),
        matrix_(shared),
        inverse_pivots_(matrix_ + triangle_start(m_ + 1 + sets.targets)),
        u_(inverse_pivots_ + m_ + 1),
        v_(u_ + m_ + 1),
        rows_(reinterpret_cast<Size*>(v_ + m_ + 1)) {}

  // A missing member is independent of all else, with variance 1 and targets 0.
  KRIG_DEVICE void fill(Size set) {
    __syncwarp();  // The last set may still be read
    for (int a = lane_; a <= m_; a += kWarp) rows_[a] = a < m_ ? sets_.members[set * m_ + a] : set;
    __syncwarp();
    for_each_pair([&](int a, int b, const Pair& pair, const Source& first, const Source& second) {
      Pair::Values value;
      pair.template kernel_values<Form>(kernel_, first, second, value);
      if (a > m_) return;
      if (a == b && pair.holds(0)) value[0] += first(rows_[a], kernel_.feature_count);
      matrix_[triangle_start(a) + b] = pair.holds(0) ? value[0] : a == b ? 1 : 0;
    });
    for (int c = 1; c <= sets_.targets; ++c) {
      for (int a = lane_; a <= m_; a += kWarp)
        matrix_[triangle_start(m_ + c) + a] =
            rows_[a] < 0 ? 0 : source(a)(rows_[a], kernel_.feature_count + c);
    }
    __syncwarp();
  }

  // Left-looking, with a lane for each row. The last column is not scaled, so it holds d and e.
  KRIG_DEVICE void factorise(Size set) {
    const int order = m_ + 1 + sets_.targets;
    for (int j = 0; j <= m_; ++j) {
      const double* pivot_row = matrix_ + triangle_start(j);
      double inverse = 1;
      for (int top = j; top < order; top += kWarp) {
        const int i = top + lane_;
        double* row = matrix_ + triangle_start(i < order ? i : j);
        const double entry = i < order ? row[j] : 0;
        double rest = i < order ? entry - dot(row, pivot_row, j) : 0;
        const double least = sets_.tolerance * entry;
        if (top == j && j < m_) inverse = __shfl_sync(kAllLanes, rest > least ? rsqrt(rest) : nan(""), 0);
        if (i == m_ && j == m_ && rest < least) rest = 0;
        if (i < order) row[j] = rest * inverse;
      }
      if (lane_ == 0) inverse_pivots_[j] = inverse;
      __syncwarp();
    }
    for (int c = lane_; c <= sets_.targets; c += kWarp) sets_.results(set, c) = result(c);
  }

  // u = [−b; 1] and v = [A⁻¹T e/d; 0] + ½(|e|²/d² − 1/d) u, from one back substitution.
  KRIG_DEVICE void substitute(Size set) {
    const double inverse = 1 / result(0);
    double own = -0.5 * inverse;
    for (int c = 1; c <= sets_.targets; ++c) own += 0.5 * (result(c) * inverse) * (result(c) * inverse);
    for (int a = lane_; a <= m_; a += kWarp) {
      double v = 0;
      for (int c = 1; a < m_ && c <= sets_.targets; ++c) v += result(c) * matrix_[triangle_start(m_ + c) + a];
      u_[a] = a < m_ ? -matrix_[triangle_start(m_) + a] : 1;
      v_[a] = v * inverse;
    }
    for (int a = m_ - 1; a > 0; --a) {
      __syncwarp();
      const double u = u_[a] * inverse_pivots_[a];
      const double v = v_[a] * inverse_pivots_[a];
      for (int b = lane_; b < a; b += kWarp) {
        const double entry = matrix_[triangle_start(a) + b];
        u_[b] -= entry * u;
        v_[b] -= entry * v;
      }
    }
    __syncwarp();
    for (int a = lane_; a <= m_; a += kWarp) {
      u_[a] *= inverse_pivots_[a];
      v_[a] = v_[a] * inverse_pivots_[a] + own * u_[a];
      if (a < sets_.weights.rows) sets_.weights(a, set) = -u_[a];
      if (a < sets_.adjoints.rows) sets_.adjoints(a, set) = v_[a];
    }
    __syncwarp();
  }

  KRIG_DEVICE void differentiate(WarpSums& sums) const {
    double by_noise = 0;
    double total = 0;
    for (int a = lane_; a <= m_; a += kWarp) {
      by_noise += u_[a] * v_[a];
      total += u_[a];
    }
    sums.add(kernel_.slot_count, by_noise);
    sums.add(kernel_.slot_count + 1, total * result(1) / result(0));
    for_each_pair([&](int a, int b, const Pair& pair, const Source& first, const Source& second) {
      const Pair::Values weight{!pair.holds(0) ? 0 : a == b ? u_[a] * v_[a] : u_[a] * v_[b] + u_[b] * v_[a]};
      add_tile_slots<Form>(kernel_, pair, first, second, weight, sums);
    });
  }

 private:
  using Pair = Tile<double, 1, 1>;
  using Source = Array<const double>;

  KRIG_DEVICE Source source(int a) const { return a < m_ ? sets_.pool : sets_.points; }
  KRIG_DEVICE double result(int c) const { return matrix_[triangle_start(m_ + c) + m_]; }

  // Two chains of sums hide some of shared memory's latency.
  static KRIG_DEVICE double dot(const double* a, const double* b, int count) {
    double even = count % 2 == 1 ? a[count - 1] * b[count - 1] : 0;
    double odd = 0;
#pragma unroll 2
    for (int k = 0; k + 1 < count; k += 2) {
      even += a[k] * b[k];
      odd += a[k + 1] * b[k + 1];
    }
    return even + odd;
  }

  // Deals the triangle's entries to the lanes. A pair beyond it, or with a missing member, holds nothing.
  template <class Visit>
  KRIG_DEVICE void for_each_pair(Visit visit) const {
    int a = 0;
    int b = lane_;
#pragma unroll 1
    for (int first = 0; first < triangle_start(m_ + 1); first += kWarp, b += kWarp) {
      while (b > a) b -= ++a;
      const bool is_pair = a <= m_ && rows_[a] >= 0 && rows_[b] >= 0;
      const Size row = is_pair ? rows_[a] : 0;
      const Size col = is_pair ? rows_[b] : 0;
      visit(a, b, Pair(row, col, row + is_pair, col + is_pair), source(a), source(b));
    }
  }

  const Program& kernel_;
  const SetArrays& sets_;
  int m_;
  int lane_;
  double* matrix_;
  double* inverse_pivots_;
  double* u_;
  double* v_;
  Size* rows_;
};

// Each block takes every gridDim.x-th set, and makes one part of the sums.
template <class Form>
__global__ void __launch_bounds__(kWarp, kSetsPerProcessor / 2)
    condition_in_warps(Program kernel, SetArrays sets, SumLayout layout, int sums_in_shared,
                       PartTarget target) {
  extern __shared__ double shared_sums[];
  WarpSums sums(layout);
  SetInWarp<Form> own(kernel, sets, shared_sums + sums_in_shared);
  for (Size set = blockIdx.x; set < sets.points.rows; set += gridDim.x) {
    own.fill(set);
    own.factorise(set);
    if (sets.weights.rows > 0 || layout.count > 0) own.substitute(set);
    if (layout.count > 0) own.differentiate(sums);
  }
  sums.deliver([&](int slot, double sum) {
    double& entry = target(blockIdx.x, 0, slot, 0);
    entry = target.adds ? entry + sum : sum;
  });
}

void launch_sets(Context& context, const Program& kernel, const ConditioningSets& sets) {
  const int count = sets.sums.rows;
  const Size most_parts = (Size{1} << 20) / std::max(count, 1);
  const dim3 grid = grid_within(
      std::clamp<Size>(most_parts, 1, kSetsPerProcessor * context.multiprocessors()), sets.points.rows, 1);
  const SumStorage storage(context, count, grid);
  SplitSum sum(context, grid.x, sets.sums, true);
  const SetArrays arrays{sets.pool,
                         sets.points,
                         sets.members,
                         static_cast<int>(sets.size),
                         static_cast<int>(sets.targets()),
                         sets.tolerance,
                         sets.results,
                         sets.weights,
                         sets.adjoints};
  const std::size_t shared = sizeof(double) * (storage.shared_count() + arrays.shared_count());
  const bool is_default = kernel.is_single && kernel.single_factor.profile == Profile::matern52;
  launch(context,
         is_default ? condition_in_warps<SingleFactor<Profile::matern52>> : condition_in_warps<AnyExpression>,
         {grid, dim3(kWarp), shared}, kernel, arrays, storage.layout(), storage.shared_count(), sum.target());
  sum.finish();
}

}  // namespace

void condition_sets(Context& context, const Program& kernel, const ConditioningSets& sets) {
  if (sets.points.rows == 0) return;
  // An entry is evaluated up to three times over, and takes about size / 3 multiply-adds to factorise.
  const double seconds = 3 * entry_seconds(context, kernel, Real::f64, sets.size) *
                         product_of(triangle_start(sets.size + 1), sets.points.rows);
  in_pieces(context, seconds, box_of(sets.points.rows),
            [&](Range range) { launch_sets(context, kernel, sets.range(range.first, range.count)); });
}

}  // namespace krig::detail::cuda
