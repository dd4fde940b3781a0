#include "io/table/decoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "krig/errors.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

struct Decoded {
  std::string text;  // Up to the first bytes that are not valid
  bool is_whole;
};

Decoded to_utf8(std::string& bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw FileError(quote(encoding) + " is not a known encoding; iconv -l lists them");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 1 << 14> block{};
  char* in = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char* out = block.data();
    std::size_t room = block.size();
    const bool has_failed =
        iconv(opened, &in, &left, &out, &room) == static_cast<std::size_t>(-1) && errno != E2BIG;
    text.append(block.data(), out);
    if (has_failed) return {std::move(text), false};
  }
  return {std::move(text), true};
}

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

// What a byte-order mark declares.
std::string declared_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "UTF-16";
  return bytes.starts_with(utf8_mark) ? "UTF-8" : "";
}

// For what is not UTF-8. A table has too few letters for a statistical detector: those of ICU and uchardet
// both garble such names as "año".
std::string usual_encoding(std::string_view bytes) {
  const std::size_t zero = bytes.substr(0, 16).find('\0');
  return zero == std::string_view::npos ? "Windows-1252" : zero % 2 == 0 ? "UTF-16BE" : "UTF-16LE";
}

}  // namespace

std::string decode_text(std::string bytes, std::string encoding, const std::string& source,
                        std::vector<std::string>& warnings) {
  if (encoding.empty()) encoding = declared_encoding(bytes);
  // Another encoding would make letters of it.
  if (bytes.starts_with(utf8_mark)) bytes.erase(0, utf8_mark.size());
  if (encoding.empty()) {
    encoding = usual_encoding(std::string_view(bytes).substr(0, bytes.find_last_not_of('\0')));
    const bool is_wide = encoding.starts_with("UTF");
    if (!is_wide && is_ascii(bytes)) return bytes;
    if (!is_wide && to_utf8(bytes, "UTF-8").is_whole) {
      encoding = "UTF-8";
    } else {
      warnings.push_back(fmt::format(
          "{} is not UTF-8, and its encoding is guessed to be {}; if names look wrong, give --encoding",
          source, encoding));
    }
  }
  const auto [text, is_whole] = to_utf8(bytes, encoding);
  if (!is_whole) {
    const auto line = 1 + std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
    throw FileError(fmt::format("{} is not valid {} text at line {}; name its encoding with --encoding",
                                source, printable(encoding), line));
  }
  // By lines, since normalising takes four bytes for each character.
  bytes.clear();
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t size = std::min(rest.find_first_of("\r\n"), rest.size() - 1) + 1;
    bytes += normalised(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  return bytes;
}

}  // namespace krig::detail
