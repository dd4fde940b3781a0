# Part of krig's build under KRIG_BUILD_PYTHON. As a project of its own, it instead packages the libraries
# that are already built in the folder KRIG_BUILD_DIR.
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(krig_python LANGUAGES CXX)
  find_package(Eigen3 3.4 REQUIRED NO_MODULE)
  find_package(Boost 1.74 REQUIRED NO_MODULE)
  set(library ${KRIG_BUILD_DIR}/libkrig.so)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "libkrig\\.so\\.[0-9]+" soname "${headers}")
  add_library(krig SHARED IMPORTED)
  file(REAL_PATH ${library} library)
  set_target_properties(krig PROPERTIES IMPORTED_LOCATION ${library} IMPORTED_SONAME ${soname})
  target_include_directories(krig INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/../../include)
  target_link_libraries(krig INTERFACE Eigen3::Eigen)
  install(FILES ${KRIG_BUILD_DIR}/libkrig_cuda.so DESTINATION krig COMPONENT python OPTIONAL)
elseif(TARGET krig_cuda)
  install(TARGETS krig_cuda LIBRARY DESTINATION krig COMPONENT python EXCLUDE_FROM_ALL)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_compile_features(_core PRIVATE cxx_std_20)
target_compile_options(_core PRIVATE -Wall -Wextra $<$<BOOL:${KRIG_WERROR}>:-Werror>)
# For the table layer, which libkrig exports but does not install.
target_include_directories(_core PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(_core PRIVATE krig Boost::headers)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 INSTALL_RPATH $ORIGIN)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

install(TARGETS _core LIBRARY DESTINATION krig COMPONENT python EXCLUDE_FROM_ALL)
# A wheel cannot hold links, so the library goes in once, under the name that the module asks for.
install(FILES $<TARGET_FILE:krig> DESTINATION krig RENAME $<TARGET_SONAME_FILE_NAME:krig>
  COMPONENT python EXCLUDE_FROM_ALL)
