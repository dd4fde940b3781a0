#include "methods/kronecker/grid.hpp"

#include <numeric>
#include <unordered_map>

#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// Columns that must share an axis.
struct ColumnBlock {
  std::vector<int> columns;
  Levels levels;
};

// `place(row)` is where the level of a row's value is kept, from 1, and is 0 for a new value.
template <class Place>
Levels number_levels(Index rows, Place&& place) {
  Levels levels{std::vector<Index>(rows), {}};
  for (Index row = 0; row < rows; ++row) {
    Index& level = place(row);
    if (level == 0) {
      levels.first_rows.push_back(row);
      level = levels.count();
    }
    levels.of_row[row] = level - 1;
  }
  return levels;
}

Levels joint_levels(const Levels& a, const Levels& b) {
  const Index rows = std::ssize(a.of_row);
  if (b.count() <= 1 || a.count() == rows) return a;
  if (a.count() == 1) return b;
  const auto number = [&](auto table) {
    return number_levels(
        rows, [&](Index row) -> Index& { return table[a.of_row[row] + a.count() * b.of_row[row]]; });
  };
  if (a.count() * b.count() <= 4 * rows) return number(std::vector<Index>(a.count() * b.count()));
  return number(std::unordered_map<Index, Index>());
}

bool are_crossed(const Levels& a, const Levels& b) {
  const Size pairs = a.count() * b.count();
  return pairs <= std::ssize(a.of_row) && joint_levels(a, b).count() == pairs;
}

void absorb(ColumnBlock& block, const ColumnBlock& other) {
  block.columns.insert(block.columns.end(), other.columns.begin(), other.columns.end());
  block.levels = joint_levels(block.levels, other.levels);
}

bool factorises_by_column(Family family) {
  return family == Family::rbf || family == Family::periodic || family == Family::cosine ||
         family == Family::categorical || family == Family::white;
}

// The smallest sets of columns over which the kernel is a product.
std::vector<std::vector<int>> separable_columns(const LoweredKernel& lowered) {
  std::vector<std::vector<int>> sets;
  const auto join = [&](std::vector<int> columns) {
    std::erase_if(sets, [&](const std::vector<int>& set) {
      if (std::ranges::find_first_of(set, columns) == set.end()) return false;
      columns.insert(columns.end(), set.begin(), set.end());
      return true;
    });
    std::ranges::sort(columns);
    columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    if (!columns.empty()) sets.push_back(std::move(columns));
  };
  const Kernel kernel = lowered.kernel();
  const NodePtr& root = root_of(kernel);
  for (const NodePtr& factor : root->family == Family::product ? root->children : std::vector{root}) {
    std::vector<int> columns;
    for (const KernelNode* leaf : leaves_of(kernel_of(factor))) {
      const std::vector<int> dims = lowered.layout().dims_of(*leaf);
      columns.insert(columns.end(), dims.begin(), dims.end());
    }
    if (!factorises_by_column(factor->family) || has_geometry(factor.get())) {
      join(std::move(columns));
      continue;
    }
    for (const int column : columns) join({column});
  }
  return sets;
}

// Adds a block, joined with each one whose levels it does not meet in every combination.
void add_block(std::vector<ColumnBlock>& blocks, ColumnBlock block) {
  std::erase_if(blocks, [&](const ColumnBlock& other) {
    if (are_crossed(block.levels, other.levels)) return false;
    absorb(block, other);
    return true;
  });
  blocks.push_back(std::move(block));
}

Levels levels_without(const std::vector<ColumnBlock>& blocks, const ColumnBlock* left_out,
                      const MatrixRef& x) {
  Levels levels = levels_of(x, {});
  for (const ColumnBlock& block : blocks) {
    if (&block != left_out) levels = joint_levels(levels, block.levels);
  }
  return levels;
}

// Tells apart the rows that agree in every block: the first, the second and so on.
Levels repetitions(const Levels& cells) {
  std::vector<Index> seen(cells.count());
  std::vector<Index> table(cells.of_row.size());
  return number_levels(std::ssize(table),
                       [&](Index row) -> Index& { return table[seen[cells.of_row[row]]++]; });
}

// Blocks that are crossed in pairs need not be crossed with all the others at once. Joins those that are not.
std::vector<ColumnBlock> crossed_blocks(std::vector<ColumnBlock> blocks, const MatrixRef& x) {
  double cells = 1;
  for (const ColumnBlock& block : blocks) cells *= static_cast<double>(block.levels.count());
  if (cells == static_cast<double>(x.rows())) return blocks;
  std::vector<ColumnBlock> result{{{}, levels_of(x, {})}};
  for (const ColumnBlock& block : blocks) {
    if (block.levels.count() * levels_without(blocks, &block, x).count() == x.rows()) {
      result.push_back(block);
    } else {
      absorb(result.front(), block);
    }
  }
  return result;
}

// −1 for noise that is the same everywhere, and the number of axes for noise that follows no one axis.
int axis_of_noise(const Problem& problem, const std::vector<ColumnBlock>& blocks) {
  const ObservationModel& observations = problem.model.observations;
  const Vector& noise = problem.noise;
  const bool by_row = observations.is_per_row() && noise.minCoeff() < noise.maxCoeff();
  // Otherwise it may differ between outputs, if only by their jitter.
  if (!by_row && problem.model.layout().groups() == 1) return -1;
  const auto sets_noise = [&](const ColumnBlock& block) {
    if (!by_row) return std::ranges::count(block.columns, problem.model.layout().index_column()) > 0;
    for (Index row = 0; row < noise.size(); ++row) {
      if (noise[row] != noise[block.levels.first_rows[block.levels.of_row[row]]]) return false;
    }
    return true;
  };
  return static_cast<int>(std::ranges::find_if(blocks, sets_noise) - blocks.begin());
}

Grid grid_of(const Problem& problem, std::vector<ColumnBlock> blocks) {
  std::ranges::stable_sort(blocks, std::greater(), [](const ColumnBlock& b) { return b.levels.count(); });
  Grid grid{.order = std::vector<Index>(problem.rows()), .noise_axis = axis_of_noise(problem, blocks)};
  if (grid.noise_axis == std::ssize(blocks)) return {.obstacle = "the noise varies along more than one axis"};
  for (Index row = 0; row < problem.rows(); ++row) {
    Index cell = 0;
    for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
      cell = cell * block->levels.count() + block->levels.of_row[row];
    }
    grid.order[cell] = row;
  }
  for (ColumnBlock& block : blocks) {
    grid.axes.push_back({std::move(block.columns), std::move(block.levels.first_rows)});
  }
  const Vector variances = kernel_diagonal(problem.kernel(), problem.features);
  if (variances.maxCoeff(&grid.reference) == 0) return {.obstacle = "the kernel is 0 at every row"};
  grid.signal_to_noise = variances.cwiseQuotient(problem.noise).sum();
  return grid;
}

}  // namespace

Levels levels_of(const MatrixRef& x, std::span<const int> columns) {
  Levels levels{std::vector<Index>(x.rows()), {0}};
  for (const int column : columns) {
    if (levels.count() == x.rows()) break;
    std::unordered_map<double, Index> table;
    levels = joint_levels(
        levels, number_levels(x.rows(), [&](Index row) -> Index& { return table[x(row, column)]; }));
  }
  return levels;
}

Grid find_grid(const Problem& problem, Size most_levels) {
  if (problem.model.layout().has_derivatives()) return {.obstacle = "the rows observe derivatives"};
  if (problem.model.observations.varies_with_x()) return {.obstacle = "the noise is heteroskedastic"};
  const std::vector<std::vector<int>> sets = separable_columns(problem.kernel().lowered());
  if (sets.size() < 2)
    return {.obstacle = "the kernel is not a product of factors that read different columns"};

  const char* const incomplete = "the rows are not a complete grid over the kernel's factors";
  std::vector<ColumnBlock> blocks;
  for (const std::vector<int>& columns : sets) {
    add_block(blocks, {columns, levels_of(problem.x, columns)});
    if (blocks.back().levels.count() > most_levels) return {.obstacle = incomplete};
  }
  if (const Levels cells = levels_without(blocks, nullptr, problem.x); cells.count() < problem.rows()) {
    add_block(blocks, {{}, repetitions(cells)});
  }
  blocks = crossed_blocks(std::move(blocks), problem.x);
  const auto is_long = [&](const ColumnBlock& block) { return block.levels.count() > most_levels; };
  if (blocks.size() < 2 || std::ranges::any_of(blocks, is_long)) return {.obstacle = incomplete};
  return grid_of(problem, std::move(blocks));
}

}  // namespace krig::detail
