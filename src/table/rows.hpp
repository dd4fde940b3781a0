#pragma once

// The steps that training and matching share, once a Dataset has its columns' places.

#include "table/categories.hpp"
#include "table/dataset.hpp"

namespace krig::detail {

void require_rows(const Cells& table);
bool is_blank_column(const Cells& table, std::size_t j);

// Sets the classes of a single target, if the rule says that it has them.
void find_classes(const Cells& table, Dataset& data, ClassRule rule);
// Whether its labels are few and repeat. Other text is more likely an identifier or a remark, from which
// nothing carries over to new rows.
bool has_few_levels(const Cells& table, std::size_t j);

// Sets data.rows to those that lack nothing. Any other is an error unless `drop_missing`.
void choose_rows(const Cells& table, Dataset& data, bool drop_missing);

// Fills x, y and the noise by the columns' encodings. One that is only "date:" gets the table's pattern.
void read_values(const Cells& table, Dataset& data, NewLevels new_levels, const Posterior* model = nullptr);

}  // namespace krig::detail
