// Conditioning sets side by side, one to each lane. A vector holds one entry of all their matrices, so the
// factorisation has no shuffles and no idle lanes. Targets are further rows of the matrix.

constexpr Size kSetLanes = Wide::kLanes;
constexpr Size kPairsInTile = kTileSize / kSetLanes;
constexpr int kPairGroup = 4;
// The order of a block of the factor whose sums fit in the registers.
constexpr int kSetBlock = kHas32Registers ? 4 : 3;

// Where row i starts in a lower triangle that is stored by rows.
constexpr Size triangle(Size i) { return i * (i + 1) / 2; }

// An array of vectors.
class Lanes {
 public:
  explicit Lanes(Size count) : storage_(count * kSetLanes) {}
  double* at(Size i) const { return storage_.get() + i * kSetLanes; }
  HWY_INLINE Wide::Number operator[](Size i) const { return Wide::load(at(i)); }
  HWY_INLINE void set(Size i, Wide::Number value) const { Wide::store(value, at(i)); }

 private:
  Scratch<double> storage_;
};

// Two members of a set, as offsets of vectors.
struct MemberPair {
  std::int32_t a;
  std::int32_t b;
};

// Some pairs of the sets' members, in whole groups. Feature c of member a is at a + c × stride.
struct SetPairs {
  Size size() const { return count * kSetLanes; }

  template <bool Dot>
  HWY_NOINLINE void pair_up(const Factor& factor, double* HWY_RESTRICT out) const {
    for (Size q = 0; q < count; q += kPairGroup) {
      Wide::Number sums[kPairGroup];
      MemberPair own[kPairGroup];
      KRIG_UNROLL
      for (int k = 0; k < kPairGroup; ++k) sums[k] = Wide::zero(), own[k] = pairs[q + k];
      const double* column = features + factor.first * stride;
      for (Size c = 0; c < factor.count; ++c, column += stride) {
        KRIG_UNROLL
        for (int k = 0; k < kPairGroup; ++k) {
          const auto x = Wide::load(column + own[k].a);
          const auto y = Wide::load(column + own[k].b);
          sums[k] = Dot ? hn::MulAdd(x, y, sums[k]) : hn::MulAdd(x - y, x - y, sums[k]);
        }
      }
      KRIG_UNROLL
      for (int k = 0; k < kPairGroup; ++k) Wide::store(sums[k], out + (q + k) * kSetLanes);
    }
  }
  void arguments(const Factor& factor, double* out) const {
    factor.profile == Profile::power ? pair_up<true>(factor, out) : pair_up<false>(factor, out);
  }

  template <bool Square>
  HWY_NOINLINE void moments(const Factor& factor, Size other, const double* m, double scale,
                            double* totals) const {
    for (Size c = 0; c < factor.count; ++c) {
      const double* x = features + (factor.first + c) * stride;
      const double* t = features + (other + c) * stride;
      Wide::Number sums[kPairGroup] = {Wide::zero(), Wide::zero(), Wide::zero(), Wide::zero()};
      for (Size q = 0; q < count; q += kPairGroup) {
        KRIG_UNROLL
        for (int k = 0; k < kPairGroup; ++k) {
          const auto [a, b] = pairs[q + k];
          const auto difference = Wide::load(x + a) - Wide::load(x + b);
          const auto second = Square ? difference : Wide::load(t + a) - Wide::load(t + b);
          sums[k] = hn::MulAdd(Wide::load(m + (q + k) * kSetLanes) * difference, second, sums[k]);
        }
      }
      accumulate<double>((sums[0] + sums[1]) + (sums[2] + sums[3]), scale, totals + c * kSetLanes);
    }
  }

  const double* features;
  Size stride;
  const MemberPair* pairs;
  Size count;
};

class SetsInLanes {
 public:
  SetsInLanes(const Program& kernel, const ConditioningSets& sets)
      : kernel_(kernel),
        sets_(sets),
        m_(sets.size),
        order_(round_up(m_ + 1 + sets.targets(), kSetBlock)),
        pair_count_(round_up(triangle(m_ + 1), kPairGroup)),
        pairs_(pair_count_),
        members_((m_ + 1) * sets.pool.cols),
        is_member_(m_ + 1),
        matrix_(triangle(order_) + kPairsInTile),
        inverse_pivots_(m_),
        u_(m_ + 1),
        v_(m_ + 1) {
    Size q = 0;
    const auto offset = [](Size member) { return static_cast<std::int32_t>(member * kSetLanes); };
    for (Size a = 0; a <= m_; ++a) {
      for (Size b = 0; b <= a; ++b) pairs_[q++] = {offset(a), offset(b)};
    }
    for (; q < pair_count_; ++q) pairs_[q] = {0, 0};
  }

  // Takes the sets from `first` on. Lanes beyond the last repeat it.
  void gather(Size first) {
    first_ = first;
    live_ = std::min(kSetLanes, sets_.points.rows - first);
    has_short_sets_ = false;
    const Size step = (m_ + 1) * kSetLanes;
    for (Size lane = 0; lane < kSetLanes; ++lane) {
      const Size set = first + std::min(lane, live_ - 1);
      for (Size a = 0; a <= m_; ++a) {
        const Size row = a < m_ ? sets_.members[set * m_ + a] : -1;
        const View& from = row < 0 ? sets_.points : sets_.pool;
        const double* source = from.as<double>() + (row < 0 ? set : row);
        double* target = members_.at(a) + lane;
        for (Size c = 0; c < from.cols; ++c) target[c * step] = source[c * from.ld];
        is_member_.at(a)[lane] = row >= 0 || a == m_ ? 1 : 0;
      }
      has_short_sets_ = has_short_sets_ || sets_.members[set * m_ + m_ - 1] < 0;
    }
  }

  // A missing member is independent of all else, with variance 1 and targets 0.
  void fill() {
    for (Size q = 0; q < pair_count_; q += kPairsInTile) evaluate_tile(kernel_, pairs_from(q), matrix_.at(q));
    for (Size a = 0; a <= m_; ++a) {
      const Size diagonal = triangle(a) + a;
      matrix_.set(diagonal, hn::IfThenElse(is_member_[a] == Wide::zero(), Wide::splat(1),
                                           matrix_[diagonal] + member(a, kernel_.feature_count)));
      for (Size b = 0; has_short_sets_ && b < a; ++b)
        matrix_.set(triangle(a) + b, matrix_[triangle(a) + b] * is_member_[a] * is_member_[b]);
    }
    set_all(0.0, (triangle(order_) - triangle(m_ + 1)) * kSetLanes, matrix_.at(triangle(m_ + 1)));
    for (Size c = 0; c < sets_.targets(); ++c) {
      for (Size a = 0; a <= m_; ++a)
        matrix_.set(triangle(m_ + 1 + c) + a, member(a, kernel_.feature_count + 1 + c) * is_member_[a]);
    }
  }

  // Eliminates the members' columns, which leaves d and e in the point's.
  void factorise() {
    const Size own = triangle(m_) + m_;
    const auto least = Wide::splat(sets_.tolerance) * matrix_[own];
    for (Size row = 0; row < order_; row += kSetBlock) {
      for (Size col = 0; col < row && col <= m_; col += kSetBlock) eliminate<false>(row, col);
      if (row <= m_) eliminate<true>(row, row);
    }
    matrix_.set(own, hn::IfThenZeroElse(matrix_[own] < least, matrix_[own]));
    for (Size c = 0; c <= sets_.targets(); ++c)
      Wide::store(result(c), sets_.results.as<double>() + first_ + c * sets_.results.ld, live_);
  }

  // u = [−b; 1] and v = [A⁻¹T e/d; 0] + ½(|e|²/d² − 1/d) u, from one back substitution.
  void substitute() {
    const auto inverse = Wide::splat(1) / result(0);
    auto own = Wide::zero() - inverse;
    for (Size a = 0; a < m_; ++a)
      u_.set(a, Wide::zero() - matrix_[triangle(m_) + a]), v_.set(a, Wide::zero());
    for (Size c = 1; c <= sets_.targets(); ++c) {
      const auto share = result(c) * inverse;
      own = hn::MulAdd(share, share, own);
      for (Size a = 0; a < m_; ++a) v_.set(a, hn::MulAdd(share, matrix_[triangle(m_ + c) + a], v_[a]));
    }
    own = Wide::splat(0.5) * own;
    for (Size a = m_ - 1; a >= 0; --a) {
      const auto u = u_[a] * inverse_pivots_[a];
      const auto v = v_[a] * inverse_pivots_[a];
      const double* row = matrix_.at(triangle(a));
      double* HWY_RESTRICT us = u_.at(0);
      double* HWY_RESTRICT vs = v_.at(0);
      for (Size b = 0; b < a * kSetLanes; b += kSetLanes) {
        const auto entry = Wide::load(row + b);
        Wide::store(hn::NegMulAdd(entry, u, Wide::load(us + b)), us + b);
        Wide::store(hn::NegMulAdd(entry, v, Wide::load(vs + b)), vs + b);
      }
      u_.set(a, u);
      v_.set(a, hn::MulAdd(own, u, v));
    }
    u_.set(m_, Wide::splat(1));
    v_.set(m_, own);
    scatter(u_, -1, sets_.weights);
    scatter(v_, 1, sets_.adjoints);
  }

  // `sums` has a vector for each slot, for the noises and for the mean.
  void differentiate(Contraction<double>& contraction, double* sums) {
    auto by_noise = Wide::zero();
    auto total = Wide::zero();
    for (Size a = 0; a <= m_; ++a) {
      u_.set(a, hn::IfThenElseZero(Wide::first(live_), u_[a]));
      by_noise = hn::MulAdd(u_[a], v_[a], by_noise);
      total = total + u_[a];
    }
    accumulate<double>(by_noise, 1, sums + kernel_.slot_count * kSetLanes);
    accumulate<double>(total * result(1) / result(0), 1, sums + (kernel_.slot_count + 1) * kSetLanes);
    const double* u = u_.at(0);
    const double* v = v_.at(0);
    for (Size q = 0; q < pair_count_; q += kPairsInTile) {
      const SetPairs tile = pairs_from(q);
      const Size used = std::min(tile.count, triangle(m_ + 1) - q);
      double* HWY_RESTRICT weights = contraction.weights();
      for (Size k = 0; k < used; ++k) {
        const auto [a, b] = tile.pairs[k];
        const auto one = Wide::load(u + a) * Wide::load(v + b);
        Wide::store(a == b ? one : hn::MulAdd(Wide::load(u + b), Wide::load(v + a), one),
                    weights + k * kSetLanes);
      }
      set_all(0.0, (tile.count - used) * kSetLanes, weights + used * kSetLanes);
      contraction.add_slots(tile, sums);
    }
  }

 private:
  HWY_INLINE Wide::Number member(Size a, Size column) const { return members_[a + column * (m_ + 1)]; }
  HWY_INLINE Wide::Number result(Size c) const { return matrix_[triangle(m_ + c) + m_]; }
  SetPairs pairs_from(Size q) const {
    return {members_.at(0), (m_ + 1) * kSetLanes, pairs_.get() + q, std::min(kPairsInTile, pair_count_ - q)};
  }

  void scatter(const Lanes& from, double scale, const View& to) const {
    for (Size lane = 0; lane < live_; ++lane) {
      for (Size a = 0; a < to.rows; ++a)
        to.as<double>()[a + (first_ + lane) * to.ld] = scale * from.at(a)[lane];
    }
  }

  // One block of a left-looking Cholesky factorisation, held in registers.
  template <bool OnDiagonal>
  HWY_NOINLINE void eliminate(Size row, Size col) {
#define KRIG_EACH_ENTRY                           \
  KRIG_UNROLL for (int a = 0; a < kSetBlock; ++a) \
      KRIG_UNROLL for (int b = 0; b < kSetBlock; ++b) if (!OnDiagonal || b <= a)
    double* rows[kSetBlock];
    const double* cols[kSetBlock];
    KRIG_UNROLL
    for (int a = 0; a < kSetBlock; ++a)
      rows[a] = matrix_.at(triangle(row + a)), cols[a] = matrix_.at(triangle(col + a));
    const Size corner = col * kSetLanes;
    Wide::Number block[kSetBlock][kSetBlock];
    KRIG_EACH_ENTRY block[a][b] = Wide::load(rows[a] + corner + b * kSetLanes);
    for (Size k = 0; k < corner; k += kSetLanes) {
      KRIG_EACH_ENTRY block[a][b] =
          hn::NegMulAdd(Wide::load(rows[a] + k), Wide::load(cols[b] + k), block[a][b]);
    }
    KRIG_UNROLL
    for (int j = 0; j < kSetBlock; ++j) {
      if (col + j >= m_) break;
      const Size at = corner + j * kSetLanes;
      if constexpr (OnDiagonal) {
        const auto is_sound = block[j][j] > Wide::splat(sets_.tolerance) * Wide::load(rows[j] + at);
        inverse_pivots_.set(col + j, hn::IfThenElse(is_sound, Wide::splat(1) / hn::Sqrt(block[j][j]),
                                                    Wide::splat(std::numeric_limits<double>::quiet_NaN())));
      }
      const auto inverse = inverse_pivots_[col + j];
      KRIG_EACH_ENTRY if (b == j) block[a][j] = block[a][j] * inverse;
      KRIG_EACH_ENTRY if (b > j) {
        block[a][b] =
            hn::NegMulAdd(block[a][j], OnDiagonal ? block[b][j] : Wide::load(cols[b] + at), block[a][b]);
      }
    }
    KRIG_EACH_ENTRY Wide::store(block[a][b], rows[a] + corner + b * kSetLanes);
#undef KRIG_EACH_ENTRY
  }

  const Program& kernel_;
  const ConditioningSets& sets_;
  const Size m_;
  const Size order_;
  const Size pair_count_;
  const Scratch<MemberPair> pairs_;
  const Lanes members_;  // (m + 1) × the pool's columns; the point comes last
  const Lanes is_member_;
  const Lanes matrix_;
  const Lanes inverse_pivots_;
  const Lanes u_;
  const Lanes v_;
  Size first_ = 0;
  Size live_ = 0;
  bool has_short_sets_ = false;
};

void sets_pass(const Program& kernel, const ConditioningSets& sets, double* sums) {
  SetsInLanes lanes(kernel, sets);
  Contraction<double> contraction(kernel, {});
  const Lanes running(sets.sums.rows);
  set_all(0.0, sets.sums.rows * kSetLanes, running.at(0));
  for (Size first = 0; first < sets.points.rows; first += kSetLanes) {
    lanes.gather(first);
    lanes.fill();
    lanes.factorise();
    if (sets.weights.rows > 0 || sets.sums.rows > 0) lanes.substitute();
    if (sets.sums.rows > 0) lanes.differentiate(contraction, running.at(0));
  }
  for (Size slot = 0; slot < sets.sums.rows; ++slot) sums[slot] = Wide::sum(running[slot]);
}
