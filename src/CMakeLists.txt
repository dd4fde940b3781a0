krig_sanitize()

# The library's objects serve both libkrig and the tests of its internals.
krig_sources(sources core kernels backend backend/cpu optimise solvers/** operators distributions model/** inference/**
  methods/** posterior/** fit forecast online acquisition table study io)
add_library(krig_objects OBJECT ${sources})
krig_source_settings(krig_objects)
set_target_properties(krig_objects PROPERTIES UNITY_BUILD_MODE GROUP)
target_link_libraries(krig_objects PUBLIC
  Eigen3::Eigen Boost::headers fmt::fmt hwy::hwy nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB
  ${KRIG_LBFGSB_LIBRARY} ${KRIG_OPENBLAS_LIBRARY} ${KRIG_UTF8PROC_LIBRARY} ${CMAKE_DL_LIBS})
krig_precompile(krig_objects <Eigen/Core> <fmt/format.h>)

# The SIMD passes include themselves once for each instruction set, and are too slow to test unoptimised.
set_source_files_properties(backend/cpu/simd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
krig_sources(cpu_sources backend/cpu)
set_source_files_properties(${cpu_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" MATCHES "-O[23]" AND NOT KRIG_SANITIZE)
  # A source file's own options would take it out of a unity build.
  if(CMAKE_UNITY_BUILD)
    set(cpu_sources backend/cpu/simd.cpp)
  endif()
  set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS -O2)
endif()

if(KRIG_SANITIZE)
  # Fully instrumented, these unrolled loops take minutes to compile and run ten times slower.
  set_source_files_properties(backend/cpu/simd.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=undefined;-fno-sanitize-address-use-after-scope;$<$<CXX_COMPILER_ID:GNU>:-O2>"
    COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(~(HWY_AVX2|HWY_BASELINE_NEON|HWY_EMU128|HWY_SCALAR))")
endif()

add_library(krig SHARED)
add_library(krig::krig ALIAS krig)
target_link_libraries(krig PRIVATE krig_objects PUBLIC Eigen3::Eigen)
target_include_directories(krig PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(krig PUBLIC cxx_std_20)
# Its threads and fork handlers would outlive a dlclose.
target_link_options(krig PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(krig PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# Table files and pictures serve only the command, so they stay out of libkrig.
# A program that links this must also link the library, for the table layer.
if(KRIG_BUILD_CLI)
  find_package(pugixml REQUIRED)
  find_library(KRIG_ZIP_LIBRARY zip REQUIRED)
  krig_sources(sources io/table io/plot)
  add_library(krig_io STATIC ${sources} io/files.cpp)
  krig_source_settings(krig_io)
  set_target_properties(krig_io PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(krig_io PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(krig_io PUBLIC Eigen3::Eigen fmt::fmt ZLIB::ZLIB pugixml::pugixml ${KRIG_ZIP_LIBRARY})
  krig_precompile(krig_io <Eigen/Core> <fmt/format.h>)
endif()

krig_add_subdirectories(backend/cuda)
if(KRIG_WITH_MPI)
  krig_add_subdirectories(distributed)
endif()
if(KRIG_BUILD_CLI)
  krig_add_subdirectories(cli)
endif()
if(KRIG_BUILD_PYTHON)
  krig_add_subdirectories(python)
endif()
