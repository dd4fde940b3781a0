#pragma once

#include <string>
#include <vector>

namespace krig::detail {

// Normalised UTF-8 from the bytes of a text file. `encoding` is one of iconv's names, or empty if it is not
// known; one that had to be guessed is named in a warning. Throws FileError.
std::string decode_text(std::string bytes, std::string encoding, const std::string& source,
                        std::vector<std::string>& warnings);

}  // namespace krig::detail
