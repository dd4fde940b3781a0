#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace krig::detail {

// UTF-8 from the bytes of a text file: UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or
// else Windows-1252. Accents stored as separate characters are joined to their letters.
std::string decode_text(std::string bytes);

// Without surrounding spaces, tabs, no-break spaces and NULs.
std::string_view trim(std::string_view text);

// ASCII for full-width forms, the typographic minus and apostrophe, and the narrow and no-break spaces.
std::string to_plain_forms(std::string_view text);

// A key that is equal for texts that differ only in case, width, spaces, underscores or a final period.
std::string loose_key(std::string_view text);

// With a space for each control character, so that it stays on one line and cannot steer a terminal.
std::string printable(std::string_view text);

// For messages: printable, shortened and in quotes; and a list of such.
std::string quote(std::string_view text);
std::string quote(const std::vector<std::string>& texts);

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace krig::detail
