#pragma once

#include <string>
#include <vector>

#include "io/table/table.hpp"
#include "krig/columns.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

// A table as numbers. Making one throws FileError, with the row and column where there are any.
struct Dataset {
  Matrix x{};
  Matrix y{};  // A column for each target. With several, NaN marks an output that a row lacks
  Vector noise{};
  Columns columns{};
  // Where in the table each row, input and target came from.
  std::vector<std::size_t> rows{};
  std::vector<std::size_t> input_places{};
  std::vector<std::size_t> target_places{};
  std::vector<std::string> warnings{};
};

// Columns are given by name, or by their place from 1.
struct Selection {
  std::vector<std::string> targets{};  // None: the last column
  std::vector<std::string> inputs{};   // None: all that are left
  std::string noise{};
  // Inputs to read as categories, by name and by their place in x. So is text that `inputs` names.
  std::vector<std::string> categorical{};
  std::vector<int> categorical_dims{};
  bool drop_missing = false;
};

Dataset training_data(const Table& table, const Selection& selection);

// What a table for an existing model is for.
enum class Purpose {
  predict,  // The inputs
  score,    // The targets too, and the noise if it is there
  update,   // All of them; new categories are added
};

// `columns` may be without names, for a model with that many inputs and targets made from arrays.
Dataset matching_data(const Table& table, Columns columns, Index inputs, Index targets, Purpose purpose,
                      bool drop_missing);

// Gives every input and target a name.
Columns with_default_names(Columns columns, Index inputs, Index targets);

}  // namespace krig::detail
