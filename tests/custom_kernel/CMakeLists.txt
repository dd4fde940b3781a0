# A user's file that nvcc compiles. It sees only the public headers.
if(NOT TARGET krig_cuda)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
add_library(krig_user_kernels STATIC kernels.cu)
target_link_libraries(krig_user_kernels PRIVATE krig::krig CUDA::cudart)
set_target_properties(krig_user_kernels PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES "${krig_cuda_list}")

krig_test_program(krig_custom_kernel_tests .)
target_link_libraries(krig_custom_kernel_tests PRIVATE krig::krig krig_user_kernels)
