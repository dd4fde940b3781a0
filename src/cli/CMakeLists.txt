find_package(CLI11 2.1 REQUIRED)

krig_sources(sources .)
add_executable(krig_cli ${sources})
krig_source_settings(krig_cli)
krig_precompile(krig_cli <Eigen/Core> <fmt/format.h>)
target_link_libraries(krig_cli PRIVATE krig_io krig::krig CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# In a Python package, as here, it lies beside the library.
set_target_properties(krig_cli PROPERTIES
  OUTPUT_NAME krig RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH_USE_ORIGIN ON)

# The command spends its time in the libraries, so it is built for compile speed.
target_compile_options(krig_cli PRIVATE $<IF:$<OR:$<BOOL:${KRIG_BUILD_TESTS}>,$<CONFIG:Debug>>,-O0,-O1>)
