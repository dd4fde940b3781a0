#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "krig/export.hpp"

namespace krig::detail {

inline bool is_ascii(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; });
}

// Valid UTF-8 in Unicode's normal form C, without byte-order marks.
KRIG_API std::string normalised(std::string_view text);

// Without surrounding spaces, tabs, no-break spaces and NULs.
KRIG_API std::string_view trim(std::string_view text);

// ASCII for full-width forms, the typographic minus and apostrophe, and the narrow and no-break spaces.
KRIG_API std::string to_plain_forms(std::string_view text);

// A key that is equal for texts that differ only in case, in width, or in the spaces and underscores that
// part their words.
KRIG_API std::string words_key(std::string_view text);

// Equal also without a final period or comma, and for words run together, unless that joins two numbers.
KRIG_API std::string loose_key(std::string_view text);

// With a space for each control character, so that it stays on one line and cannot steer a terminal.
KRIG_API std::string printable(std::string_view text);

// For messages: printable, shortened and in quotes; and a list of such.
KRIG_API std::string quote(std::string_view text);
KRIG_API std::string quote(const std::vector<std::string>& texts);

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace krig::detail
