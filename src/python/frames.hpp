#pragma once

#include "table/frame.hpp"
#include "types.hpp"

namespace krig::python {

using detail::CellType;
using detail::Frame;
using detail::FrameColumn;

KRIG_NAMED(CellType, unknown, text, category, spelled_number, number, duration, date, zoned_date);
KRIG_RECORD(FrameColumn, name, type, values, labels);

template <>
struct Convert<Frame> {
  static Frame read(nb::handle object, const char* name) {
    return {python::read<std::string>(nb::getattr(object, "source"), name),
            python::read<std::vector<FrameColumn>>(nb::getattr(object, "columns"), name)};
  }
};

}  // namespace krig::python
