krig_test_program(krig_cli_tests .)
target_link_libraries(krig_cli_tests PRIVATE krig::krig)
target_compile_definitions(krig_cli_tests PRIVATE KRIG_COMMAND="$<TARGET_FILE:krig_cli>")
add_dependencies(krig_cli_tests krig_cli)
