krig_test_program(krig_docs_tests .)
target_link_libraries(krig_docs_tests PRIVATE krig::krig)
