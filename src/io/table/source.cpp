#include "io/table/source.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <memory>

#include "io/files.hpp"
#include "io/table/limits.hpp"
#include "io/table/npy.hpp"
#include "io/table/workbook.hpp"

namespace krig::detail {
namespace {

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

// Looks at the bytes as they grow.
class GrowthCheck {
 public:
  explicit GrowthCheck(const std::string& source) : source_(source) {}

  void operator()(std::string_view bytes) {
    if (bytes.size() > max_table_bytes) throw too_large(source_);
    refuse_other_formats(bytes, source_);
    if (const std::size_t last = bytes.substr(seen_).find_last_of("\r\n"); last != std::string_view::npos)
      line_start_ = seen_ + last;
    seen_ = bytes.size();
    if (seen_ - line_start_ > max_line_bytes + 1 && !is_npy(bytes) && !is_zip(bytes) && !is_gzip(bytes)) {
      throw FileError(
          fmt::format("{} has a line longer than the limit of {} MiB", source_, max_line_bytes >> 20));
    }
  }

 private:
  const std::string& source_;
  std::size_t seen_ = 0;
  std::size_t line_start_ = 0;
};

// Calls use(block) with the content of each gzip member in turn.
void inflate_blocks(std::string_view packed, const std::string& source,
                    const std::function<void(std::string_view)>& use) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_streamp)> closer(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = static_cast<uInt>(packed.size());
  std::string block(1 << 18, '\0');
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = static_cast<uInt>(block.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      throw FileError(source + " is a " + (status == Z_BUF_ERROR ? "truncated" : "damaged") + " gzip file");
    use(std::string_view(block).substr(0, block.size() - stream.avail_out));
    if (status == Z_OK) continue;
    if (!is_gzip(packed.substr(packed.size() - stream.avail_in))) return;
    inflateReset(&stream);
  }
}

// A gzip file does not say how large it is. So before much memory is taken, the rest is only counted.
std::string unpacked(std::string_view packed, const std::string& source) {
  constexpr std::size_t most_uncounted = std::size_t{128} << 20;
  std::string bytes;
  std::size_t total = 0;
  GrowthCheck check(source);
  inflate_blocks(packed, source, [&](std::string_view block) {
    check(bytes += block);
    if (total > 0 || bytes.size() < most_uncounted) return;
    inflate_blocks(packed, source, [&](std::string_view counted) {
      total += counted.size();
      if (total > max_table_bytes) throw too_large(source);
    });
    bytes.reserve(total);
  });
  return bytes;
}

}  // namespace

FileError too_large(const std::string& source) {
  return FileError(source + " is larger than the limit of 4 GiB of text");
}

void refuse_other_formats(std::string_view bytes, const std::string& source) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> formats{{
      {"\xD0\xCF\x11\xE0", "an old or protected Excel workbook; save it as .xlsx or CSV"},
      {"PAR1\x15", "a Parquet file; save the table as CSV"},
      {"\x89HDF", "an HDF5 file; save the table as CSV or .npy"},
      {"\xFD\x37zXZ", "compressed with xz; unpack it, or use gzip"},
      {"BZh91AY", "compressed with bzip2; unpack it, or use gzip"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it, or use gzip"},
      {"\x89KRIG", "a krig model, not a table"},
      {"{\"", "JSON; save the table as CSV"},
      {"[{", "JSON; save the table as CSV"},
  }};
  for (const auto& [start, what] : formats) {
    if (bytes.starts_with(start)) throw FileError(fmt::format("{} is {}", source, what));
  }
}

std::string read_unpacked(const std::filesystem::path& path, const std::string& source) {
  std::error_code has_no_size;
  if (const auto size = std::filesystem::file_size(path == "-" ? "/dev/stdin" : path, has_no_size);
      !has_no_size && size > max_table_bytes) {
    throw too_large(source);
  }
  const GrowthCheck check(source);
  std::string bytes = path == "-" ? read_standard_input(check) : read_file(path, check);
  if (is_gzip(bytes)) return unpacked(bytes, source);
  return bytes;
}

}  // namespace krig::detail
