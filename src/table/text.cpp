#include "table/text.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

namespace krig::detail {
namespace {

const utf8proc_uint8_t* code_units(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// Removes the first character of a text that is not empty. A byte that starts no UTF-8 is U+FFFD.
char32_t take_character(std::string_view& text) {
  utf8proc_int32_t c = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(code_units(text), std::ssize(text), &c);
  text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  return size > 0 ? c : 0xFFFD;
}

// A character that maps to 0 is left out.
template <class F>
std::string map_characters(std::string_view text, F map) {
  std::string result;
  std::array<utf8proc_uint8_t, 4> units{};
  while (!text.empty()) {
    if (const auto c = static_cast<utf8proc_int32_t>(map(take_character(text))))
      result.append(units.begin(), units.begin() + utf8proc_encode_char(c, units.data()));
  }
  return result;
}

char32_t plain_form(char32_t c) {
  if (c > 0xFF00 && c < 0xFF5F) return c - 0xFEE0;
  if (c == U'−' || c == U'–') return '-';
  if (c == U'’') return '\'';
  return c == 0xA0 || c == 0x2009 || c == 0x202F || c == 0x3000 ? ' ' : c;
}

bool steers_display(char32_t c) {
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(c));
  return property.category == UTF8PROC_CATEGORY_CC || property.bidi_class == UTF8PROC_BIDI_CLASS_RLO ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_LRO || c == 0xFFFE || c == 0xFFFF;
}

}  // namespace

std::string normalised(std::string_view text) {
  if (is_ascii(text)) return std::string(text);
  // Joined files have a byte-order mark in the middle too.
  const std::string valid = map_characters(text, [](char32_t c) { return c == 0xFEFF ? 0 : c; });
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> composed(utf8proc_NFC(code_units(valid)),
                                                                    std::free);
  if (!composed) throw std::bad_alloc();
  return reinterpret_cast<const char*>(composed.get());
}

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\0' || c == '\x1A'; };
  constexpr std::string_view no_break = "\u00A0";
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(no_break))) {
    text.remove_prefix(is_blank(text.front()) ? 1 : no_break.size());
  }
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(no_break))) {
    text.remove_suffix(is_blank(text.back()) ? 1 : no_break.size());
  }
  return text;
}

std::string to_plain_forms(std::string_view text) { return map_characters(text, plain_form); }

std::string words_key(std::string_view text) {
  char32_t previous = ' ';
  std::string key = map_characters(normalised(text), [&previous](char32_t c) -> char32_t {
    c = utf8proc_tolower(static_cast<utf8proc_int32_t>(plain_form(c)));
    if (c < ' ' || c == '_') c = ' ';
    return std::exchange(previous, c) == ' ' && c == ' ' ? 0 : c;
  });
  if (key.ends_with(' ')) key.pop_back();
  return key;
}

std::string loose_key(std::string_view text) {
  const std::string words = words_key(text);
  std::string key;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] != ' ' || (is_digit(words[i - 1]) && is_digit(words[i + 1]))) key += words[i];
  }
  if (key.size() > 1 && (key.back() == '.' || key.back() == ',')) key.pop_back();
  return key;
}

std::string printable(std::string_view text) {
  return map_characters(text, [](char32_t c) { return steers_display(c) ? U' ' : c; });
}

std::string quote(std::string_view text) {
  std::string_view rest = text;
  for (int i = 0; i < 60 && !rest.empty(); ++i) take_character(rest);
  return "'" + printable(text.substr(0, text.size() - rest.size())) + (rest.empty() ? "'" : "...'");
}

std::string quote(const std::vector<std::string>& texts) {
  constexpr std::size_t shown = 12;
  std::string list;
  for (std::size_t i = 0; i < std::min(texts.size(), shown); ++i)
    list += (i > 0 ? ", " : "") + quote(texts[i]);
  return texts.size() > shown ? list + " and " + std::to_string(texts.size() - shown) + " more" : list;
}

}  // namespace krig::detail
