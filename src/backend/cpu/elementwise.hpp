#pragma once

// The operations of Backend that touch each entry once.

#include "core/view.hpp"

namespace krig::detail::cpu {

void combine(int threads, double alpha, const View& a, const View& b, double beta, const View& out);
void column_dots(int threads, double alpha, const View& a, const View& b, double beta, const View& out);
void rank_one_update(int threads, const View& l, const View& v, const View& p, const View& out);

}  // namespace krig::detail::cpu
