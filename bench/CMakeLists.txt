find_package(benchmark REQUIRED)
if(NOT TARGET krig_io)
  message(FATAL_ERROR "The benchmarks read tables as the command does, so they need KRIG_BUILD_CLI=ON")
endif()

# Each file registers its workloads through harness.hpp.
krig_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(krig_bench ${sources})
krig_source_settings(krig_bench)
target_link_libraries(krig_bench PRIVATE krig_objects krig_io benchmark::benchmark)
set_target_properties(krig_bench PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR})
if(TARGET krig_cuda)
  add_dependencies(krig_bench krig_cuda)
endif()
