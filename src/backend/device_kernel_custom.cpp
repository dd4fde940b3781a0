#include "backend/device_kernel_custom.hpp"

#include "krig/custom_kernel.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

// Some rows of b, for every item. A tile's matrices have the items side by side.
struct CustomPasses::Tile {
  View a;
  View b;
  Size first;

  Size width() const { return b.rows * b.batch; }
  View items_of(const View& matrix) const { return matrix.split_cols(b.batch); }
};

void CustomPasses::for_each_tile(const View& a, const View& b,
                                 const std::function<void(const Tile&)>& visit) {
  if (a.empty() || b.empty()) return;
  const Size width = std::max<Size>(1, (Size{1} << 20) / (a.rows * a.batch));
  for (Size first = 0; first < b.rows; first += width) {
    visit({a, b.row_range(first, std::min(width, b.rows - first)), first});
  }
}

DeviceMatrix CustomPasses::evaluate(const Tile& tile, const CustomFactor& factor, int by_parameter,
                                    int by_coordinate) const {
  DeviceMatrix result(backend_, Real::f64, tile.a.rows, tile.width());
  const auto array = [](const View& view) {
    return CustomTile::Array{view.as<double>(), view.ld, view.stride};
  };
  const auto request = [&](Size first, Size count) {
    CustomTile wanted{array(tile.a.col_range(factor.first_feature, factor.feature_count)),
                      array(tile.b.block(first, factor.first_feature, count, factor.feature_count)),
                      array(tile.items_of(result).col_range(first, count)),
                      tile.a.rows,
                      count,
                      tile.b.batch,
                      factor.feature_count,
                      by_parameter,
                      by_coordinate,
                      factor.parameter_count,
                      {}};
    std::ranges::copy(kernel_.lowered().parameters().subspan(factor.first_parameter, factor.parameter_count),
                      wanted.parameters);
    return wanted;
  };
  if (backend_.device().kind() == Device::Kind::cpu) {
    constexpr Size kStrip = 32;
    backend_.for_each(ceil_div(tile.b.rows, kStrip), [&](Size strip) {
      factor.functions->on_cpu(request(strip * kStrip, std::min(kStrip, tile.b.rows - strip * kStrip)));
    });
    return result;
  }
  backend_.with_stream([&](void* stream) {
    if (const int status = factor.functions->on_gpu(request(0, tile.b.rows), stream); status != 0) {
      throw DeviceError("a custom kernel failed to launch with CUDA error " + std::to_string(status) +
                        "; compile its file for this GPU's architecture");
    }
  });
  return result;
}

void CustomPasses::multiply_factors(const Tile& tile, const View& values, Size except) const {
  for (Size f = -1; f < std::ssize(part_.custom); ++f) {
    if (f == except) continue;
    const DeviceMatrix factor = f < 0 ? DeviceMatrix(backend_, Real::f64, values.rows, values.cols)
                                      : evaluate(tile, part_.custom[f], -1, -1);
    if (f < 0) backend_.fill(program_, tile.a, tile.b, tile.items_of(factor));
    multiply_elementwise(backend_, values, factor, values);
  }
}

DeviceMatrix CustomPasses::values_of(const Tile& tile) const {
  DeviceMatrix values = evaluate(tile, part_.custom[0], -1, -1);
  multiply_factors(tile, values, 0);
  return values;
}

DeviceMatrix CustomPasses::weights_times_factors(const Tile& tile, const Weights& weights,
                                                 Size except) const {
  const Weights own = weights.block(0, tile.first, tile.a.rows, tile.b.rows);
  DeviceMatrix result = filled(backend_, Real::f64, tile.a.rows, tile.width(), 0);
  if (!own.dense.empty()) add(backend_, own.dense_scale, own.dense, tile.items_of(result));
  if (!own.u.empty()) backend_.gemm(own.low_rank_scale, own.u, own.v.t(), 1, tile.items_of(result));
  multiply_factors(tile, result, except);
  return result;
}

void CustomPasses::add_matrix(const View& a, const View& b, const View& out) const {
  for_each_tile(a, b, [&](const Tile& tile) {
    add(backend_, 1, tile.items_of(values_of(tile)), out.col_range(tile.first, tile.b.rows));
  });
}

void CustomPasses::add_product(const View& a, const View& b, const View& v, const View& out) const {
  for_each_tile(a, b, [&](const Tile& tile) {
    backend_.gemm(1, values_of(tile), v.row_range(tile.first, tile.b.rows), 1, out);
  });
}

void CustomPasses::contract_parameters(const View& a, const View& b, const Weights& weights,
                                       const View& sums) const {
  for_each_tile(a, b, [&](const Tile& tile) {
    backend_.contract_parameters(program_, tile.a, tile.b, {weights_times_factors(tile, weights, -1)},
                                 Pairs::all, sums.row_range(part_.first_term, program_.slot_count));
    const DeviceMatrix by_column(backend_, Real::f64, tile.width());
    const DeviceMatrix ones = filled(backend_, Real::f64, tile.width(), 1, 1);
    for (Size f = 0; f < std::ssize(part_.custom); ++f) {
      const CustomFactor& factor = part_.custom[f];
      const DeviceMatrix others = weights_times_factors(tile, weights, f);
      for (int p = 0; p < factor.parameter_count; ++p) {
        backend_.column_dots(1, others, evaluate(tile, factor, p, -1), 0, by_column);
        backend_.column_dots(
            1, by_column, ones, 1,
            sums.row_range(kernel_.lowered().first_custom_sum() + factor.first_parameter + p, 1));
      }
    }
  });
}

void CustomPasses::contract_points(const View& a, const View& b, const Weights& weights,
                                   const View& out) const {
  for_each_tile(a, b, [&](const Tile& tile) {
    const View rows = out.row_range(tile.first, tile.b.rows);
    backend_.contract_points(program_, tile.a, tile.b,
                             {tile.items_of(weights_times_factors(tile, weights, -1))}, rows);
    const DeviceMatrix by_column(backend_, Real::f64, tile.width());
    for (Size f = 0; f < std::ssize(part_.custom); ++f) {
      const CustomFactor& factor = part_.custom[f];
      const DeviceMatrix others = weights_times_factors(tile, weights, f);
      for (int c = 0; c < factor.feature_count; ++c) {
        backend_.column_dots(1, others, evaluate(tile, factor, -1, c), 0, by_column);
        add(backend_, 1, by_column.split_rows(tile.b.batch), rows.col_range(factor.first_feature + c, 1));
      }
    }
  });
}

}  // namespace krig::detail
