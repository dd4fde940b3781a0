include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
if(NOT krig_has_cuda)
  return()
endif()

# nvcc spends seconds on the headers of every file, so each folder of kernels is compiled as one.
krig_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
foreach(folder product passes dense)
  file(GLOB kernels CONFIGURE_DEPENDS ${folder}/*.cu)
  list(TRANSFORM kernels REPLACE ".+" "#include \"\\0\"\n")
  list(JOIN kernels "" includes)
  file(CONFIGURE OUTPUT ${folder}.cu CONTENT "${includes}")
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${folder}.cu)
endforeach()

# libkrig loads this from its own folder when a GPU is first wanted.
add_library(krig_cuda MODULE ${sources})
krig_source_settings(krig_cuda)
target_link_libraries(krig_cuda PRIVATE CUDA::cudart CUDA::cublas CUDA::cusolver Threads::Threads)
target_compile_options(krig_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
# Under -G, nvcc warns that the passes are too long for exact debug information.
if(KRIG_WERROR AND NOT " ${CMAKE_CUDA_FLAGS} " MATCHES " (-G|--device-debug) ")
  target_compile_options(krig_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
set_target_properties(krig_cuda PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP CUDA_STANDARD 20 CUDA_ARCHITECTURES "${krig_cuda_list}"
  CUDA_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)

list(JOIN krig_cuda_machine "," machine)
list(JOIN krig_cuda_ptx "," ptx)
target_compile_definitions(krig_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:KRIG_CUDA_MACHINE_CODE=${machine};KRIG_CUDA_PTX=${ptx}>")

install(TARGETS krig_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
