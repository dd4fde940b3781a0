find_package(GTest REQUIRED)
include(GoogleTest)

# Equal flags let every test program share one precompiled header.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

krig_sources(support_sources support)
add_library(krig_test_support STATIC ${support_sources})
target_include_directories(krig_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(krig_test_support PRIVATE -O1)
target_link_libraries(krig_test_support PUBLIC
  Eigen3::Eigen Boost::headers fmt::fmt nlohmann_json::nlohmann_json GTest::gtest ${CMAKE_DL_LIBS})

if(KRIG_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(krig_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_compile_options(krig_test_headers PRIVATE -O0)
  target_link_libraries(krig_test_headers PRIVATE Eigen3::Eigen fmt::fmt GTest::gmock)
  krig_precompile(krig_test_headers <Eigen/Core> <fmt/format.h> <gmock/gmock.h> <gtest/gtest.h>
    <filesystem> <mutex> <random> <span>)
endif()

# A GoogleTest program of the .cpp files of the given folders. Tests spend their time in the library, so
# they are built for compile speed. One that needs a GPU has "cuda" or "Cuda" in its name.
function(krig_test_program name)
  krig_sources(sources ${ARGN})
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE krig_test_support GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR})
  if(KRIG_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM krig_test_headers)
  endif()
  if(TARGET krig_cuda)
    add_dependencies(${name} krig_cuda)
  endif()
  gtest_discover_tests(${name} TEST_FILTER "-*cuda*:*Cuda*" NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES LABELS cpu)
  # Loading CUDA takes longer than most tests, so these share a process. It counts as skipped if it has
  # none, or if there is no GPU and its last line lists a skipped test, which means that none failed.
  add_test(NAME ${name}.cuda COMMAND ${name} --gtest_filter=*cuda*:*Cuda* --gtest_color=no
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name}.cuda PROPERTIES LABELS cuda
    SKIP_REGULAR_EXPRESSION "Running 0 tests;no GPU: .*SKIPPED . [A-Za-z0-9_./]*.$")
endfunction()

# The public API, through the shared library.
foreach(folder kernels acquisition operators)
  krig_test_program(krig_${folder}_tests ${folder})
  target_link_libraries(krig_${folder}_tests PRIVATE krig::krig)
endforeach()
krig_test_program(krig_gp_tests distributions model methods posterior fit forecast online study)
target_link_libraries(krig_gp_tests PRIVATE krig::krig)

# What the shared library hides. One program, since each would carry a copy of the library into the GPU kit.
krig_test_program(krig_inner_tests backend optimise solvers inference io)
set_target_properties(krig_inner_tests PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(krig_inner_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(krig_inner_tests PRIVATE krig_objects)

if(TARGET krig_cuda)
  add_library(krig_stand_in_driver SHARED backend/stand_in/driver.c)
  set_target_properties(krig_stand_in_driver PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY stand_in C_VISIBILITY_PRESET default)
  add_dependencies(krig_inner_tests krig_stand_in_driver)
endif()

if(TARGET krig_io)
  krig_test_program(krig_table_tests io/table io/plot)
  target_link_libraries(krig_table_tests PRIVATE krig_io krig::krig)
endif()

krig_add_subdirectories(devices soak custom_kernel docs released)
if(TARGET krig_cli)
  krig_add_subdirectories(cli fuzz)
endif()
if(KRIG_WITH_MPI)
  krig_add_subdirectories(distributed)
endif()
