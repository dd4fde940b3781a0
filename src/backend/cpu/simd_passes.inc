// The fused passes over one block of pairs, a tile at a time.

// What the passes need of a tile's pairs. simd_sets.inc has another kind.
template <class T>
struct TilePairs {
  Size size() const { return tile.size(); }
  void arguments(const Factor& factor, T* out) const { profile_arguments(tile, a, b, factor, out); }
  template <bool Square>
  void moments(const Factor& factor, Size other, const T* m, double scale, double* sums) const {
    add_moments<Square>(tile, a, b, factor, other, m, scale, sums);
  }

  const Tile<T>& tile;
  Points<T> a;
  Points<T> b;
};

// values = K over the tile. A single factor takes two stages and no other buffer.
template <class Pairs, class T>
void evaluate_tile(const Program& kernel, const Pairs& tile, T* values) {
  HWY_ALIGN T term_values[kTileSize];
  HWY_ALIGN T factor_values[kTileSize];
  if (kernel.term_count == 0) set_all(T(0), tile.size(), values);
  for (int t = 0; t < kernel.term_count; ++t) {
    const Term& term = kernel.terms[t];
    const T coefficient = static_cast<T>(term.coefficient);
    T* product = t == 0 ? values : term_values;
    if (term.count == 0) set_all(coefficient, tile.size(), product);
    for (int f = 0; f < term.count; ++f) {
      const Factor& factor = kernel.factors[term.first + f];
      T* target = f == 0 ? product : factor_values;
      tile.arguments(factor, target);
      run_stage<ValueStage>(factor, kernel.tables, tile.size(), f == 0 ? coefficient : T(1), target);
      if (f > 0) multiply_by(factor_values, tile.size(), product);
    }
    if (t > 0) add_to(term_values, tile.size(), values);
  }
}

template <class T>
void fill_pass(const Program& kernel, const View& a, const View& b, const View& out, bool lower) {
  using M = Simd<T>;
  HWY_ALIGN T values[kTileSize];
  const Scratch<T> spare(a.cols * M::kLanes);
  for (Size item = 0; item < out.batch; ++item) {
    const View left = a.item(item);
    const View right = b.item(item);
    for (Size col = 0; col < out.cols; col += kTileCols) {
      for (Size row = lower ? col : 0; row < out.rows;) {
        const auto tile = Tile<T>::at(row, out.rows, col, std::min(kTileCols, out.cols - col));
        evaluate_tile(kernel, TilePairs<T>{tile, tile.down(left, spare.get()), tile.across(right)}, values);
        const Size ld = out.ld;
        T* target = out.as<T>() + item * out.stride + row + col * ld;
        for (Size j = 0; j < tile.cols; ++j, target += ld) {
          const T* from = values + j * tile.height;
          if (tile.rows < tile.height) {
            M::store(M::load(from), target, tile.rows);
          } else {
            for (Size i = 0; i < tile.rows; i += M::kLanes) M::store(M::load(from + i), target + i);
          }
        }
        row += tile.rows;
      }
    }
  }
}

// What both contractions do to a tile: form the weights, then each factor's weighted slopes.
template <class T>
class Contraction {
 public:
  Contraction(const Program& kernel, const Weights& weights)
      : kernel_(kernel),
        buffers_(3 * widest_term(kernel) * kTileSize + (kernel.feature_count + weights.u.cols) * M::kLanes),
        spare_(buffers_.get() + 3 * widest_term(kernel) * kTileSize) {}

  Points<T> down(const Tile<T>& tile, const View& a) const { return tile.down(a, spare_); }

  void weigh(const Tile<T> tile, const Weights& weights, Size diagonal) {
    if (weights.u.empty()) {
      set_all(T(0), tile.size(), weights_);
    } else {
      pair_up<true>(tile, tile.down(weights.u, spare_ + kernel_.feature_count * M::kLanes),
                    tile.across(weights.v), weights.u.cols, weights_);
    }
    const bool has_dense = !weights.dense.empty();
    const auto low_rank_scale = M::splat(weights.u.empty() ? 0 : static_cast<T>(weights.low_rank_scale));
    const auto dense_scale = M::splat(has_dense ? static_cast<T>(weights.dense_scale) : 0);
    // With no dense part, the low-rank one stands in for it at a scale of 0.
    const Size ld = has_dense ? weights.dense.ld : tile.height;
    const T* dense = has_dense ? weights.dense.as<T>() + tile.row + tile.col * ld : weights_;
    for (Size j = 0; j < tile.cols; ++j) {
      const T* from = dense + j * ld;
      T* column = weights_ + j * tile.height;
      const Size on_diagonal = diagonal + tile.col + j - tile.row;
      const Size whole = std::min(on_diagonal, tile.rows);
      Size i = 0;
      for (; i + M::kLanes <= whole; i += M::kLanes) {
        M::store(hn::MulAdd(dense_scale, M::load(from + i), low_rank_scale * M::load(column + i)),
                 column + i);
      }
      for (; i < tile.height; i += M::kLanes) {
        const Size used = std::clamp<Size>(std::min(on_diagonal + 1, tile.rows) - i, 0, M::kLanes);
        const auto weight =
            hn::MulAdd(dense_scale, M::load(from + i, used), low_rank_scale * M::load(column + i));
        const auto half = hn::IfThenElseZero(M::first(used), M::splat(T(0.5)) * weight);
        M::store(hn::IfThenElse(M::first(std::max<Size>(whole - i, 0)), weight, half), column + i);
      }
    }
  }

  // Leaves weight × ∂(Π profile) in each factor's tiles, and returns weight × Π profile. The products of
  // the other factors come from a pass each way, since dividing by a value would fail where it is 0.
  template <class Pairs>
  const T* differentiate(const Pairs& tile, const Term& term) {
    const Factor* factors = kernel_.factors + term.first;
    const T* product = weights_;
    for (int f = 0; f < term.count; ++f, product = product_) {
      tile.arguments(factors[f], tiles(f).value);
      run_stage<SlopeStage>(factors[f], kernel_.tables, tile.size(), product, tiles(f), product_ + 0);
    }
    for (int f = term.count - 2; f >= 0; --f) {
      const T* later = tiles(f + 1).value;
      multiply_by(later, tile.size(), tiles(f).slope);
      if (has_shape_gradient(factors[f].profile)) multiply_by(later, tile.size(), tiles(f).by_shape);
      if (f > 0) multiply_by(later, tile.size(), tiles(f).value);
    }
    return product;
  }

  // Adds the pairs' sums to the slots, each a vector of running sums.
  template <class Pairs>
  void add_slots(const Pairs& pairs, double* sums) {
    for (int t = 0; t < kernel_.term_count; ++t) {
      const Term& term = kernel_.terms[t];
      add_total(differentiate(pairs, term), pairs.size(), 1, sums + t * Wide::kLanes);
      for (int f = 0; f < term.count; ++f) {
        const Factor& factor = kernel_.factors[term.first + f];
        double* sum = sums + factor.slot * Wide::kLanes;
        if (has_shape_gradient(factor.profile))
          add_total(tiles(f).by_shape, pairs.size(), term.coefficient, sum);
        if (factor.profile == Profile::power) continue;
        sum += Wide::kLanes;
        pairs.template moments<true>(factor, factor.first, tiles(f).slope, term.coefficient, sum);
        if (factor.tangent < 0) continue;
        sum += factor.count * Wide::kLanes;
        pairs.template moments<false>(factor, factor.tangent, tiles(f).slope, term.coefficient, sum);
      }
    }
  }

  // For a caller that forms the weights itself.
  T* weights() { return weights_; }

  FactorTiles<T> tiles(int factor) const {
    T* first = buffers_.get() + 3 * kTileSize * factor;
    return {first, first + kTileSize, first + 2 * kTileSize};
  }

 private:
  using M = Simd<T>;

  static Size widest_term(const Program& kernel) {
    int widest = 0;
    for (int t = 0; t < kernel.term_count; ++t) widest = std::max(widest, kernel.terms[t].count);
    return widest;
  }

  HWY_ALIGN T weights_[kTileSize];
  HWY_ALIGN T product_[kTileSize];
  const Program& kernel_;
  Scratch<T> buffers_;
  T* spare_;
};

template <class T>
void parameter_pass(const Program& kernel, const View& a, const View& b, const Weights& weights,
                    Size diagonal, double* slots) {
  Contraction<T> contraction(kernel, weights);
  const Scratch<double> sums(kernel.slot_count * Wide::kLanes);
  set_all(0.0, kernel.slot_count * Wide::kLanes, sums.get());
  for (Size col = 0; col < b.rows; col += kTileCols) {
    const Size cols = std::min(kTileCols, b.rows - col);
    const Size end = std::min(a.rows, round_up(std::max<Size>(diagonal + col + cols, 0), Simd<T>::kLanes));
    for (Size row = 0; row < end;) {
      const auto tile = Tile<T>::at(row, end, col, cols);
      const TilePairs<T> pairs{tile, contraction.down(tile, a), tile.across(b)};
      contraction.weigh(tile, weights, diagonal);
      contraction.add_slots(pairs, sums.get());
      row += tile.rows;
    }
  }
  for (Size slot = 0; slot < kernel.slot_count; ++slot) {
    slots[slot] = Wide::sum(Wide::load(&sums[slot * Wide::kLanes]));
  }
}

template <class T>
void point_pass(const Program& kernel, const View& a, const View& b, const Weights& weights,
                const View& out) {
  Contraction<T> contraction(kernel, weights);
  const Scratch<double> sums(kernel.feature_count * kTileCols * Wide::kLanes);
  set_all(0.0, kernel.feature_count * kTileCols * Wide::kLanes, sums.get());
  for (Size item = 0; item < out.batch; ++item) {
    const Weights own{weights.dense.item(item), weights.dense_scale, weights.u.item(item),
                      weights.v.item(item), weights.low_rank_scale};
    for (Size col = 0; col < b.rows; col += kTileCols) {
      const Size cols = std::min(kTileCols, b.rows - col);
      for (Size row = 0; row < a.rows;) {
        const auto tile = Tile<T>::at(row, a.rows, col, cols);
        const Points<T> left = contraction.down(tile, a.item(item));
        const Points<T> right = tile.across(b.item(item));
        contraction.weigh(tile, own, kNoDiagonal);
        for (int t = 0; t < kernel.term_count; ++t) {
          const Term& term = kernel.terms[t];
          contraction.differentiate(TilePairs<T>{tile, left, right}, term);
          for (int f = 0; f < term.count; ++f) {
            add_point_slopes(tile, left, right, kernel.factors[term.first + f], contraction.tiles(f).slope,
                             term.coefficient, sums.get());
          }
        }
        row += tile.rows;
      }
      for (Size feature = 0; feature < kernel.feature_count; ++feature) {
        for (Size j = 0; j < cols; ++j) {
          double* sum = &sums[(j + feature * kTileCols) * Wide::kLanes];
          out.as<double>()[item * out.stride + col + j + feature * out.ld] += Wide::sum(Wide::load(sum));
          Wide::store(Wide::zero(), sum);
        }
      }
    }
  }
}
