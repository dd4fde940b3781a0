#include "table/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace krig::detail {
namespace {

using namespace std::string_view_literals;

constexpr char32_t replacement_character = 0xFFFD;

// The characters of the bytes 0x80 to 0x9F; the rest of Windows-1252 is Latin-1.
constexpr std::u32string_view windows_1252 = U"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";

struct Accent {
  char32_t mark;
  std::u32string_view letters;
  std::u32string_view joined;
};
constexpr std::array<Accent, 13> accents{{
    {0x300, U"aeiouAEIOU", U"àèìòùÀÈÌÒÙ"},
    {0x301, U"aceilnorsuyzACEILNORSUYZ", U"áćéíĺńóŕśúýźÁĆÉÍĹŃÓŔŚÚÝŹ"},
    {0x302, U"aceghijosuwyACEGHIJOSUWY", U"âĉêĝĥîĵôŝûŵŷÂĈÊĜĤÎĴÔŜÛŴŶ"},
    {0x303, U"ainouAINOU", U"ãĩñõũÃĨÑÕŨ"},
    {0x304, U"aeiouAEIOU", U"āēīōūĀĒĪŌŪ"},
    {0x306, U"aegiouAEGIOUИи", U"ăĕğĭŏŭĂĔĞĬŎŬЙй"},
    {0x307, U"cegzCEGIZ", U"ċėġżĊĖĠİŻ"},
    {0x308, U"aeiouyAEIOUYЕе", U"äëïöüÿÄËÏÖÜŸЁё"},
    {0x30A, U"auAU", U"åůÅŮ"},
    {0x30B, U"ouOU", U"őűŐŰ"},
    {0x30C, U"cdelnrstzCDELNRSTZ", U"čďěľňřšťžČĎĚĽŇŘŠŤŽ"},
    {0x327, U"cgklnrstCGKLNRST", U"çģķļņŗşţÇĢĶĻŅŖŞŢ"},
    {0x328, U"aeiuAEIU", U"ąęįųĄĘĮŲ"},
}};

bool is_scalar_value(char32_t c) { return c < 0xD800 || (c >= 0xE000 && c <= 0x10FFFF); }

void append_utf8(std::string& text, char32_t c) {
  const int tail = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  constexpr std::array<unsigned, 4> lead{0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(lead[tail] | c >> 6 * tail);
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (c >> 6 * i & 0x3F));
}

// Removes the first character of a text that is not empty. A byte that starts no UTF-8 is Windows-1252.
char32_t take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const std::size_t tail = first >= 0xF8 ? 0 : first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : first >= 0xC0 ? 1 : 0;
  char32_t c = first & 0x3F >> tail;
  std::size_t size = 1;
  while (size <= tail && size < text.size() && (text[size] & 0xC0) == 0x80)
    c = c << 6 | (text[size++] & 0x3F);
  constexpr std::array<char32_t, 4> least{0, 0x80, 0x800, 0x10000};
  const bool is_utf8 = tail > 0 && size > tail && c >= least[tail] && is_scalar_value(c);
  text.remove_prefix(is_utf8 ? size : 1);
  if (is_utf8) return c;
  return first >= 0x80 && first < 0xA0 ? windows_1252[first - 0x80] : first;
}

template <class F>
std::string map_characters(std::string_view text, F map) {
  std::string result;
  while (!text.empty()) {
    if (const char32_t c = map(take_character(text))) append_utf8(result, c);
  }
  return result;
}

std::string from_wide_text(std::string_view bytes, std::size_t width, bool big_endian) {
  const auto unit = [&](std::size_t at) {
    char32_t c = 0;
    for (std::size_t i = 0; i < width && at + width <= bytes.size(); ++i) {
      c = c << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : width - 1 - i)]);
    }
    return c;
  };
  std::string text;
  for (std::size_t at = 0; at + width <= bytes.size(); at += width) {
    char32_t c = unit(at);
    if (width == 2 && c >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      c = 0x10000 + ((c & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(text, is_scalar_value(c) ? c : replacement_character);
  }
  return text;
}

// A table is mostly ASCII, so in UTF-16 most bytes of one parity are zero.
bool has_zeros_at(std::string_view bytes, std::size_t parity) {
  const std::size_t units = std::min<std::size_t>(bytes.size() / 2, 1024);
  std::size_t count = 0;
  for (std::size_t i = 0; i < units; ++i)
    count += bytes[2 * i + parity] == 0 && bytes[2 * i + 1 - parity] != 0;
  return 2 * count > units;
}

char32_t join_accent(char32_t letter, char32_t mark) {
  for (const Accent& accent : accents) {
    if (accent.mark != mark) continue;
    const std::size_t at = accent.letters.find(letter);
    if (at != std::u32string_view::npos) return accent.joined[at];
  }
  return 0;
}

char32_t plain_form(char32_t c) {
  if (c > 0xFF00 && c < 0xFF5F) return c - 0xFEE0;
  if (c == U'−' || c == U'–') return '-';
  if (c == U'’') return '\'';
  return c == 0xA0 || c == 0x2009 || c == 0x202F || c == 0x3000 ? ' ' : c;
}

// For Latin, Greek and Cyrillic.
char32_t lower_case(char32_t c) {
  const auto within = [c](char32_t first, char32_t last) { return c >= first && c <= last; };
  if (within('A', 'Z') || (within(U'À', U'Þ') && c != U'×') || within(U'Α', U'Ω') || within(U'А', U'Я')) {
    return c + 32;
  }
  if (within(U'Ѐ', U'Џ')) return c + 80;
  if (within(U'Ā', U'ķ') || within(U'Ŋ', U'ŷ')) return c | 1;
  return (within(U'Ĺ', U'ň') || within(U'Ź', U'ž')) && c % 2 == 1 ? c + 1 : c;
}

}  // namespace

std::string decode_text(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    bytes = from_wide_text(bytes, 4, bytes[0] == 0);
  } else if (bytes.starts_with("\xFF\xFE") || has_zeros_at(bytes, 1)) {
    bytes = from_wide_text(bytes, 2, false);
  } else if (bytes.starts_with("\xFE\xFF") || has_zeros_at(bytes, 0)) {
    bytes = from_wide_text(bytes, 2, true);
  }
  if (std::ranges::none_of(bytes, [](char c) { return (c & 0x80) != 0; })) return bytes;

  std::string text;
  text.reserve(bytes.size());
  char32_t previous = 0;
  std::size_t previous_start = 0;
  for (std::string_view rest = bytes; !rest.empty();) {
    char32_t c = take_character(rest);
    if (c == 0xFEFF) continue;  // Joined files have a byte-order mark in the middle too.
    if (const char32_t joined = c >= 0x300 ? join_accent(previous, c) : 0) {
      text.resize(previous_start);
      c = joined;
    }
    previous = c;
    previous_start = text.size();
    append_utf8(text, c);
  }
  return text;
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
  std::string key = map_characters(text, [&previous](char32_t c) -> char32_t {
    c = lower_case(plain_form(c));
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
  if (key.size() > 1 && key.back() == '.') key.pop_back();
  return key;
}

std::string printable(std::string_view text) {
  return map_characters(text, [](char32_t c) -> char32_t {
    return c < ' ' || (c >= 0x7F && c < 0xA0) || c == 0xFFFE || c == 0xFFFF ? ' ' : c;
  });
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
