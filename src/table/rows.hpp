#pragma once

// The steps that training and matching share, once a Dataset has its columns' places.

#include "table/categories.hpp"
#include "table/dataset.hpp"

namespace krig::detail {

void require_rows(const Cells& table);
bool is_blank_column(const Cells& table, std::size_t j);

// If the one target holds text, its two labels become the classes, in alphabetical order. Throws
// InvalidArgument for any other number of labels.
void find_classes(const Cells& table, Dataset& data);

// Sets data.rows to those that lack nothing. Any other is an error unless `drop_missing`.
void choose_rows(const Cells& table, Dataset& data, bool drop_missing);

// Fills x, y and the noise by the columns' encodings. One that is only "date:" gets the table's pattern.
void read_values(const Cells& table, Dataset& data, NewLevels new_levels, const Posterior* model = nullptr);

}  // namespace krig::detail
