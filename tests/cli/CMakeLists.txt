krig_test_program(krig_cli_tests .)
target_link_libraries(krig_cli_tests PRIVATE krig::krig)
add_dependencies(krig_cli_tests krig_cli)

if(TARGET krig_cuda)
  add_library(krig_faulty_gemm MODULE faulty_gemm.c)
  target_link_libraries(krig_faulty_gemm PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(krig_cli_tests krig_faulty_gemm)
endif()
