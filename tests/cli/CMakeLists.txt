krig_test_program(krig_cli_tests .)
target_link_libraries(krig_cli_tests PRIVATE krig::krig)
add_dependencies(krig_cli_tests krig_cli)
