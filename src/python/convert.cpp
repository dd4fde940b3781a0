#include <nanobind/ndarray.h>

#include <chrono>

#include "call.hpp"
#include "types.hpp"

namespace krig::python {
namespace {

nb::object python_helper(const char* name) { return nb::module_::import_("krig._arrays").attr(name); }

// NumPy takes over the matrix's memory.
template <class Dense>
nb::object to_numpy(Dense dense, std::size_t dimensions) {
  const std::size_t shape[] = {static_cast<std::size_t>(dense.rows()),
                               static_cast<std::size_t>(dense.cols())};
  if (dense.size() == 0) dense.setZero(1, 1);  // An array needs an address
  auto* const owned = new Dense(std::move(dense));
  const nb::capsule owner(owned, [](void* held) noexcept { delete static_cast<Dense*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, double, nb::f_contig>(owned->data(), dimensions, shape, owner));
}

}  // namespace

nb::object python_class(const char* name) { return nb::module_::import_("krig").attr(name); }

void throw_wrong_type(nb::handle object, const char* name, const char* wanted) {
  const std::string message =
      std::string(name) + " must be " + wanted + ", not " + nb::inst_name(object).c_str();
  throw nb::type_error(message.c_str());
}

nb::list items_of(nb::handle object, const char* name) {
  if (nb::isinstance<nb::str>(object) || !nb::hasattr(object, "__iter__")) {
    throw_wrong_type(object, name, "a sequence");
  }
  return nb::list(object);
}

bool Convert<bool>::read(nb::handle object, const char* name) {
  if (!object.equal(nb::bool_(true)) && !object.equal(nb::bool_(false))) {
    throw_wrong_type(object, name, "True or False");
  }
  return static_cast<bool>(nb::bool_(object));
}
nb::object Convert<bool>::write(bool value) { return nb::bool_(value); }

double Convert<double>::read(nb::handle object, const char* name) {
  double value = 0;
  if (!nb::try_cast(object, value)) throw_wrong_type(object, name, "a number");
  return value;
}
nb::object Convert<double>::write(double value) { return nb::float_(value); }

// Paths and column names need not be UTF-8, and must come back as they went in.
std::string Convert<std::string>::read(nb::handle object, const char* name) {
  if (!nb::isinstance<nb::str>(object)) throw_wrong_type(object, name, "a string");
  const nb::object bytes = nb::steal(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {PyBytes_AsString(bytes.ptr()), static_cast<std::size_t>(PyBytes_Size(bytes.ptr()))};
}
nb::object Convert<std::string>::write(std::string value) {
  return Convert<Bytes>::write({std::move(value)}).attr("decode")("utf-8", "surrogateescape");
}

Bytes Convert<Bytes>::read(nb::handle object, const char* name) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) throw_wrong_type(object, name, "bytes");
  const nb::bytes bytes(object);
  return {std::string(bytes.c_str(), bytes.size())};
}
nb::object Convert<Bytes>::write(Bytes value) {
  const std::string content = std::move(value.content);
  return nb::bytes(content.data(), content.size());
}

// A copy, which other Python threads cannot change once the GIL is released. None is an empty matrix.
Matrix Convert<Matrix>::read(nb::handle object, const char* name) {
  if (object.is_none()) return {};
  const auto array = nb::cast<nb::ndarray<const double, nb::ndim<2>, nb::device::cpu>>(
      python_helper("as_matrix")(object, name));
  const auto entries = array.view();
  Matrix matrix(static_cast<Index>(array.shape(0)), static_cast<Index>(array.shape(1)));
  double* next = matrix.data();
  for (std::size_t j = 0; j < array.shape(1); ++j) {
    for (std::size_t i = 0; i < array.shape(0); ++i) *next++ = entries(i, j);
  }
  return matrix;
}
nb::object Convert<Matrix>::write(Matrix value) { return to_numpy(std::move(value), 2); }

Vector Convert<Vector>::read(nb::handle object, const char* name) {
  const Matrix matrix = Convert<Matrix>::read(object, name);
  if (matrix.size() == 0) return {};
  if (matrix.cols() == 1) return matrix;
  throw InvalidArgument(std::string(name) + " is " + std::to_string(matrix.rows()) + " x " +
                        std::to_string(matrix.cols()) + ", but must have 1 column");
}
nb::object Convert<Vector>::write(Vector value) { return to_numpy(std::move(value), 1); }

Value Convert<Value>::read(nb::handle object, const char* name) {
  if (object.is_none()) return {};
  if (nb::isinstance(object, python_class("Fixed"))) return fixed(read(nb::getattr(object, "value"), name));
  const nb::object numbers = python_helper("as_numbers")(object, name);
  if (nb::isinstance<nb::float_>(numbers)) return python::read<double>(numbers, name);
  return python::read<std::vector<double>>(numbers, name);
}
nb::object Convert<Value>::write(Value value) {  // NOLINT(performance-unnecessary-value-param)
  nb::object numbers = nb::none();
  if (value.is_given())
    numbers = value.is_list() ? python::write(value.numbers()) : python::write(value.numbers()[0]);
  return value.is_fixed() ? python_class("Fixed")(numbers) : numbers;
}

Device Convert<Device>::read(nb::handle object, const char* name) {
  return Device::parse(python::read<std::string>(object, name));
}
nb::object Convert<Device>::write(Device value) { return python::write(value.to_string()); }

Precision Convert<Precision>::read(nb::handle object, const char* name) {
  return parse_precision(python::read<std::string>(object, name));
}
nb::object Convert<Precision>::write(Precision value) { return python::write(to_string(value)); }

Solver Convert<Solver>::read(nb::handle object, const char* name) {
  return parse_solver(python::read<std::string>(object, name));
}
nb::object Convert<Solver>::write(Solver value) { return python::write(to_string(value)); }

// Even None makes a callback, since that is where Ctrl-C is noticed. The library does not keep a callback,
// so the caller's reference to it is enough.
ProgressCallback Convert<ProgressCallback>::read(nb::handle object, const char* name) {
  if (!object.is_none() && PyCallable_Check(object.ptr()) == 0) throw_wrong_type(object, name, "callable");
  using Clock = std::chrono::steady_clock;
  return [object, checked = Clock::now()](const Progress& progress) mutable {
    if (Call::is_interrupted()) return false;
    // Taking the GIL from a busy thread costs milliseconds.
    if (object.is_none() && Clock::now() - checked < std::chrono::milliseconds(50)) return true;
    const nb::gil_scoped_acquire gil;
    checked = Clock::now();
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (object.is_none()) return true;
      const nb::object answer = object(python::write(progress));
      return answer.is_none() || static_cast<bool>(nb::bool_(answer));
    } catch (...) {
      Call::interrupt(std::current_exception());
      return false;
    }
  };
}

}  // namespace krig::python
