#include "call.hpp"
#include "functions.hpp"
#include "table/text.hpp"

namespace krig::python {
namespace {

template <class... Details>
void raise_in_python(const char* type, const Error& error, Details... details) {
  const nb::object error_class = python_class(type);
  PyErr_SetObject(error_class.ptr(),
                  error_class(write<std::string>(detail::printable(error.what())), details...).ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidArgument& error) {
    raise_in_python("InvalidArgument", error);
  } catch (const NotPositiveDefinite& error) {
    raise_in_python("NotPositiveDefinite", error, error.item(), error.pivot());
  } catch (const NotConverged& error) {
    raise_in_python("NotConverged", error);
  } catch (const OutOfMemory& error) {
    raise_in_python("OutOfMemory", error, error.bytes_needed());
  } catch (const DeviceError& error) {
    raise_in_python("DeviceError", error);
  } catch (const FileError& error) {
    raise_in_python("FileError", error);
  } catch (const Unsupported& error) {
    raise_in_python("Unsupported", error);
  } catch (const Exhausted& error) {
    raise_in_python("Exhausted", error);
  } catch (const Cancelled& error) {
    raise_in_python("Cancelled", error);
  } catch (const Error& error) {
    raise_in_python("Error", error);
  }
}

// Ctrl-C is noticed here, even outside any krig.ProgressScope.
bool tell_python_scope(const Progress& progress) {
  if (Call::is_interrupted()) return false;
  const nb::gil_scoped_acquire gil;
  const nb::object tell = python_class("ProgressScope").attr("_tell");
  return read<ProgressCallback>(tell, "callback")(progress);
}

template <class... Types>
void declare_held(nb::module_& module) {
  (nb::class_<Types>(module, Convert<Types>::kName), ...);
}

}  // namespace

void Functions::define_raw(const char* name, std::size_t count,
                           std::function<nb::object(const nb::args&)> function) {
  module_.def(name, [count, function = std::move(function)](const nb::args& given) {
    if (given.size() != count) throw nb::type_error("wrong number of arguments");
    const Call call;
    const ProgressScope scope(tell_python_scope);
    nb::object result;
    try {
      result = function(given);
    } catch (...) {
      Call::throw_if_interrupted();
      throw;
    }
    Call::throw_if_interrupted();
    return result;
  });
}

}  // namespace krig::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace krig;
  using namespace krig::python;

  // The library keeps registered mean functions, and whatever they refer to, until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  declare_held<Kernel, Transform, Likelihood, Mean, Prior, GP, Posterior, OnlinePosterior, Fantasy, Gaussian,
               Acquisition, SamplePaths, CovarianceOperator, Study>(module);

  module.def("end_other_calls", Call::end_others);
  Functions functions(module);
  functions.add("version", version);
  functions.add("system_info", system_info);
  functions.add("release_idle_memory", release_idle_memory);
  add_models(functions);
  add_posteriors(functions);
  add_tables(functions);
  add_gaussians(functions);
  add_operators(functions);
  add_acquisition(functions);
  add_studies(functions);
  add_forecasts(functions);
}
